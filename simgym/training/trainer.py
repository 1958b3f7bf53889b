"""The state of a PPO run: its model, its rounds, and the policy that is kept."""

import copy
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from simgym.core.sentence import Sentence
from simgym.core.talk import talks_of
from simgym.core.version import VERSION
from simgym.envs.rollout import Policy, run_policy
from simgym.envs.sb3 import SiMTVecEnv
from simgym.envs.talk_reward import sentence_lag_s, talk_reward
from simgym.metrics import score_traces
from simgym.policies.learned import HASTE, Learned
from simgym.rewards import Score
from simgym.runtime.folders import writing_to
from simgym.runtime.memo import Memo
from simgym.training.baseline import SentenceBaseline
from simgym.training.checkpoint import RESULT, TrainingFolder, optimiser_tensors, restore_optimiser
from simgym.training.guided import GuidedEnv, Prices
from simgym.training.imitation import imitate
from simgym.training.network import Standardise, export
from simgym.training.oracle import learn_from_oracle, slip_cost
from simgym.training.ppo_settings import PPOSettings
from simgym.training.validation import episode_means, gain

_CHECKED_HASTES = (-1.0, -0.5, 0.0, 0.5, 1.0)


@dataclass
class History:
    """What a checkpoint holds besides tensors."""

    stages: list[dict[str, Any]] = field(default_factory=list)
    """Each command that trained: the first, and each one that resumed."""
    rounds: int = 0
    seconds: float = 0.0
    hits: int = 0
    misses: int = 0
    """Translator states found in the cache, and computed."""
    validations: list[dict[str, Any]] = field(default_factory=list)
    chosen: int = 0
    """The place, among `validations`, of the policy that is kept."""
    chosen_parts: list[dict[str, float]] = field(default_factory=list)
    """Its reward on each held-back sentence."""
    search: dict[str, dict[str, float]] = field(default_factory=dict)
    """What the search found, in a run with foresight."""


class Trainer:
    def __init__(
        self, settings: PPOSettings, env: SiMTVecEnv, held_back: list[Sentence], folder: TrainingFolder, started: float
    ) -> None:
        self.settings, self.env, self.held_back, self.folder = settings, env, held_back, folder
        self.round_size = settings.num_envs * settings.round_steps
        self.rounds = -(-settings.steps // self.round_size)
        self.history = History()
        self._counted = (started, *self._cache_counts())
        self._baseline = SentenceBaseline(env.batch, settings.rollouts_per_sentence)
        self._guided: GuidedEnv | None = None
        if settings.foresight:
            prices = Prices(env.task.plain_reward, settings.lag_weights)
            self._guided = GuidedEnv(env, prices, settings.horizon if settings.talks else 0)
        is_dense = settings.foresight or (env.task.reward.shaped and not settings.talks)
        minibatch = max(2, -(-self.round_size // settings.minibatches))
        while self.round_size % minibatch == 1:  # A minibatch of one has no standard deviation.
            minibatch += 1
        self.model = MaskablePPO(
            "MlpPolicy",
            self._guided or env,
            learning_rate=lambda _: settings.learning_rate * max(0.0, 1 - self.history.rounds / self.rounds),
            n_steps=settings.round_steps,
            batch_size=minibatch,
            n_epochs=settings.epochs,
            gamma=1.0,  # Discounting a final score would be a hidden penalty on length.
            gae_lambda=settings.gae_lambda or (0.85 if is_dense else 1.0),
            clip_range=settings.clip_range,
            ent_coef=settings.entropy_weight,
            policy_kwargs={"net_arch": list(settings.hidden), "features_extractor_class": Standardise},
            seed=settings.seed,
            device="cpu",  # The network is tiny. The translator and the scorer use the run's device.
        )
        # Returns are differences from a baseline, so the critic starts at 0.
        torch.nn.init.zeros_(self.model.policy.value_net.weight)
        self.model.set_logger(Logger(None, []))
        self._chosen = copy.deepcopy(self.model.policy)

    @property
    def steps_done(self) -> int:
        return self.history.rounds * self.round_size

    def start(self, teacher: Policy, advance: Callable[[float], object]) -> None:
        """Give the policy its first weights. `advance` gets each share of the work as it is done."""
        if self._guided:
            self.history.search = learn_from_oracle(self.model.policy, self._guided, teacher, self.settings, advance)
        else:
            imitate(self.model.policy, self.env, teacher, self.settings, advance)

    def train_round(self) -> dict[str, float]:
        """Collect episodes, update the policy, and store a checkpoint. Returns the episodes' means."""
        guided, callback = self._guided, None if self._guided else self._baseline
        if guided:
            on_track = self.history.rounds < self.settings.on_track * self.rounds
            guided.closing, guided.slip_cost = [], slip_cost(self.history.search) if on_track else None
        self.model.learn(self.round_size, callback, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        self.history.rounds += 1
        ended = (guided or self._baseline).closing
        means = (
            episode_means(*([info[key] for info in ended] for key in ("trace", "quality", "score"))) if ended else {}
        )
        self._log("rollout", means)
        if self.history.rounds % self.settings.validate_every == 0 or self.history.rounds == self.rounds:
            self.validate()
        self.save()
        return means

    def validate(self) -> None:
        """Play the held-back sentences greedily, and keep this policy if it earns more than the one kept."""
        task, history = self.env.task, self.history
        policy, talks = self._export(self.model.policy), self.settings.talks
        prices = self._guided.prices if self._guided and self._guided.prices.varied else None
        traces, scores, lags_s = [], [], []
        for haste in _CHECKED_HASTES if prices else (0.0,):
            played = run_policy(
                replace(policy, haste=haste), self.held_back, self.env.translator, clock=task.clock, talks=talks
            )
            reward = prices.reward(haste) if prices else task.plain_reward
            scores += (talk_reward(reward, talks_of(self.held_back)) if talks else reward).score(played)
            traces += played
            lags_s.append(fmean(map(sentence_lag_s, played)))
        means = episode_means(traces, score_traces(task.scorer, traces), scores)
        if not history.validations or gain(task.reward, scores, list(map(Score, history.chosen_parts))) > 0:
            history.chosen, history.chosen_parts = len(history.validations), [score.parts for score in scores]
            self._chosen.load_state_dict(self.model.policy.state_dict())
        history.validations.append({"steps": self.steps_done, **means} | ({"lags_s": lags_s} if prices else {}))
        self._log("validation", means)

    def save(self) -> None:
        history, now = self.history, (time.perf_counter(), *self._cache_counts())
        history.seconds += now[0] - self._counted[0]
        history.hits += now[1] - self._counted[1]
        history.misses += now[2] - self._counted[2]
        self._counted = now
        parts = {
            "policy": self.model.policy.state_dict(),
            "chosen": self._chosen.state_dict(),
            "optimiser": optimiser_tensors(self.model.policy.optimizer),
        }
        tensors = {f"{part}/{name}": tensor for part, named in parts.items() for name, tensor in named.items()}
        self.folder.save(tensors, asdict(history))
        self._save_chosen()
        logger = self.model.logger
        with writing_to(self.folder.path):
            if not logger.output_formats:
                logger.output_formats.append(TensorBoardOutputFormat(str(self.folder.path / "tensorboard")))
            logger.dump(self.steps_done)

    def resume(self) -> bool:
        if (stored := self.folder.load()) is None:
            return False
        tensors, history = stored

        def part(name: str) -> dict[str, torch.Tensor]:
            return {key.partition("/")[2]: tensor for key, tensor in tensors.items() if key.startswith(f"{name}/")}

        self.history = History(**history)
        self.model.policy.load_state_dict(part("policy"))
        self._chosen.load_state_dict(part("chosen"))
        restore_optimiser(self.model.policy.optimizer, part("optimiser"))
        self.model.num_timesteps = self.steps_done
        # Not the run's first seed again, which would deal the same sentences again.
        self.model.set_random_seed((self.settings.seed + 1_000_003 * (self.history.rounds + 1)) % 2**32)
        return True

    def finish(self, signature: dict[str, Any]) -> None:
        history = self.history
        # A crash can fall between the checkpoint and the policy's file.
        self._save_chosen()
        states = history.hits + history.misses
        result = {
            "steps": self.steps_done,
            "seconds": history.seconds,
            "cache_hit_rate": history.hits / states if states else None,
            "chosen": history.validations[history.chosen],
            "validations": history.validations,
            **({"search": history.search} if history.search else {}),
            "signature": signature | {"version": VERSION},
        }
        self.folder.write_json(RESULT, result)

    def close(self) -> None:
        with writing_to(self.folder.path):
            self.model.logger.close()

    def _export(self, policy: Any) -> Learned:
        batch = self.env.batch
        features = (*batch.features, HASTE) if self.settings.lag_weights else batch.features
        return replace(export(policy, features, batch.actions), lm=batch.lm)

    def _save_chosen(self) -> None:
        lags_s = tuple(self.history.validations[self.history.chosen].get("lags_s", ()))
        replace(self._export(self._chosen), lags_s=lags_s).save(self.folder.path)

    def _cache_counts(self) -> tuple[int, int]:
        memo = getattr(self.env.translator, "memo", None)
        return (memo.hits, memo.misses) if isinstance(memo, Memo) else (0, 0)

    def _log(self, group: str, means: dict[str, float]) -> None:
        for name, value in means.items():
            self.model.logger.record(f"{group}/{name}", value)
