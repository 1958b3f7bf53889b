"""The training environment with foresight: a move is paid what it changed, at a price of lag that the policy sees."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnvWrapper

from simgym.core.actions import Action
from simgym.core.errors import SimgymError
from simgym.envs.sb3 import SiMTVecEnv
from simgym.envs.talk_reward import talk_reward
from simgym.rewards import Reward
from simgym.training.foresight import Foresight, Outlook, write_on_track
from simgym.translators.base import is_causal

_PRICES = 9
LIMIT = 4.0  # One tripped guard would otherwise outweigh a whole round.


class Prices:
    """A reward at each price of lag that a run trains on: even steps of haste, from −1 to 1, are even ratios of λ."""

    def __init__(self, reward: Reward, span: tuple[float, float] | None) -> None:
        if reward.needs_group or not reward.lag_weight:
            raise SimgymError(
                f"Foresight needs a reward for single episodes with a price of lag, and '{reward.name}' is not one. "
                "Choose one such as default, or train without foresight and lag_weights."
            )
        self.varied = span is not None
        self._reward, self._span = reward, span or (reward.lag_weight, reward.lag_weight)
        self.hastes = np.linspace(-1, 1, _PRICES) if self.varied else np.zeros(1)

    def lag_weight(self, haste: Any) -> Any:
        low, high = self._span
        return low * (high / low) ** ((haste + 1) / 2)

    def reward(self, haste: float) -> Reward:
        return self._reward.with_lag_weight(float(self.lag_weight(haste))) if self.varied else self._reward


class GuidedEnv(VecEnvWrapper):
    """Pays the change in an episode's outlook at each step, and on the last whatever else the reward holds.

    An episode's pay therefore sums to its reward less a constant of the sentence. It is then put in seconds of lag, and
    weighted by the sentence's length, so that a word counts the same in any sentence.

    While `slip_cost` is set, episodes stay on track: WRITE commits the next word of the foreseen translation, and costs
    that much if the translator's own word was another. What one slip does to a score is mostly luck, so the mean
    teaches more. And a sentence then has few states, which the cache soon holds.
    """

    def __init__(self, env: SiMTVecEnv, prices: Prices, horizon: int = 0) -> None:
        if not is_causal(env.translator):
            raise SimgymError("Foresight needs a translator that writes its own text, and this one replays.")
        inputs = env.batch.observations.shape[1] + prices.varied
        super().__init__(env, spaces.Box(-1.0, 1.0, (inputs,), np.float32))
        self.batch, self.prices, task = env.batch, prices, env.task
        self.foresight = Foresight(env.translator, task.scorer, horizon)
        rewards = [prices.reward(haste) for haste in prices.hastes]
        self._rewards = [talk_reward(reward, task.talks, horizon) for reward in rewards] if horizon else rewards
        self._mean_words = np.mean([len(task.corpus[index].words) for index in task.subset])
        self._random = np.random.default_rng()
        self._levels = np.zeros(self.num_envs, np.int64)
        # This also translates them in one batch: a few at a time, as episodes start, would cost several times as much.
        self.foresight.measure_slack([task.episode(index) for index in task.subset])
        self.slip_cost: float | None = None
        self.outlooks: list[Outlook] = []
        self.closing: list[dict[str, Any]] = []
        """The last `info` of each episode that has ended since a caller cleared this."""

    @property
    def hastes(self) -> np.ndarray:
        return self.prices.hastes[self._levels]

    def weights(self) -> np.ndarray:
        """Per row, what a unit of reward is paid."""
        words = np.array([len(self.batch.episodes[row].sentence.words) for row in range(self.num_envs)])
        return words / self._mean_words / self.prices.lag_weight(0.0)

    def seed(self, seed: int | None = None) -> Any:
        self._random = np.random.default_rng(seed)
        return super().seed(seed)

    def reset(self) -> np.ndarray:
        observations = np.asarray(self.venv.reset())
        self._levels = self._random.integers(len(self._rewards), size=self.num_envs)
        self.outlooks = self.foresight([self.batch.episodes[row] for row in range(self.num_envs)])
        return self._with_haste(observations)

    def step_async(self, actions: np.ndarray) -> None:
        self._weights, self._slip_costs = self.weights(), np.zeros(self.num_envs)
        if self.slip_cost is not None:
            turns = self.batch.turns
            rows = np.flatnonzero(
                (np.asarray(actions) == Action.WRITE) & (self.batch.masks[:, Action.WRITE] > 0)
            ).tolist()
            for row, guess in zip(rows, turns.guesses(rows), strict=True):
                turns.dictated[row], slipped = write_on_track(turns.views[row], guess, self.outlooks[row])
                self._slip_costs[row] = slipped * self.slip_cost
        super().step_async(actions)

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, _, ended, infos = self.venv.step_wait()
        before = self._worth()
        earlier = [None if done else outlook for done, outlook in zip(ended, self.outlooks, strict=True)]
        self.outlooks = self.foresight([self.batch.episodes[row] for row in range(self.num_envs)], earlier)
        after = self._worth()
        for row in np.flatnonzero(ended):
            info = infos[row]
            (info["score"],) = self._rewards[self._levels[row]].score([info["trace"]])
            after[row] = info["score"].total
            info["terminal_observation"] = np.zeros(self.observation_space.shape or (), np.float32)
            self.closing.append(info)
            self._levels[row] = self._random.integers(len(self._rewards))
        pay = np.clip((after - before) * self._weights - self._slip_costs, -LIMIT, LIMIT).astype(np.float32)
        return self._with_haste(np.asarray(observations)), pay, ended, infos

    def _worth(self) -> np.ndarray:
        quality, lag_s = np.array([outlook[:2] for outlook in self.outlooks]).T
        return quality - self.prices.lag_weight(self.hastes) * lag_s

    def _with_haste(self, observations: np.ndarray) -> np.ndarray:
        return np.column_stack([observations, self.hastes]).astype(np.float32) if self.prices.varied else observations
