"""`simgym train ppo`: imitate a simple policy, then improve on it with Stable-Baselines3's MaskablePPO."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from simgym.core.talk import talks_of
from simgym.core.version import VERSION
from simgym.envs import ENV_ID, TALK_ENV_ID
from simgym.envs.sb3 import SiMTVecEnv
from simgym.policies import load_policy
from simgym.runtime.folders import locked
from simgym.training.checkpoint import TrainingFolder
from simgym.training.ppo_settings import PPOSettings
from simgym.training.trainer import Trainer
from simgym.training.validation import hold_back, hold_back_talks
from simgym.translators.base import is_causal

_ENV_SETTINGS = {
    "lang",
    "source_lang",
    "preset",
    "translator",
    "quality",
    "reward",
    "clock",
    "actions",
    "divergence",
    "device",
    "cache",
    "rollouts_per_sentence",
}


def train_ppo(settings: PPOSettings, out: str | Path, **options: Any) -> dict[str, Any]:
    """Train into the folder `out`, or resume the run that is there. Returns what `result.json` holds.

    The options are those of `training_rounds`.
    """
    for _ in training_rounds(settings, out, **options):
        pass
    return TrainingFolder(out).result()


def training_rounds(
    settings: PPOSettings,
    out: str | Path,
    *,
    overwrite: bool = False,
    progress: bool = False,
    command: Sequence[str] = (),
    **ready: Any,
) -> Iterator[None]:
    """Train, pausing each time that the folder has changed.

    `ready` may hold a `data`, `translator`, `quality`, `reward` or `teacher` to use in place of the one that the
    settings name, such as a model that is already loaded.
    """
    started = time.perf_counter()
    folder, stored_settings = TrainingFolder(out, overwrite), settings.model_dump(mode="json")
    corpus = settings.corpus(ready.pop("data", None))
    if settings.talks:
        training, held_back = hold_back_talks(talks_of(corpus, corpus.name), settings.validation_share)
    else:
        training, held_back = hold_back(corpus, settings.validation_share)
    teacher = load_policy(ready.pop("teacher", settings.teacher))
    folder.check(stored_settings, {"data": corpus.fingerprint})
    # A talk is too long an episode to give credit in, so its sentences are played singly, and charged for the rest.
    carrying = {"backlogs_s", "horizon"} if settings.talks else set()
    arguments = settings.model_dump(include=_ENV_SETTINGS | carrying) | ready
    env = SiMTVecEnv(
        settings.num_envs, data=corpus, subset=[one.index for one in training], defer_group=True, **arguments
    )
    signature = {
        "env": TALK_ENV_ID if settings.talks else ENV_ID,
        "data": corpus.fingerprint,
        "clock": env.task.clock.for_language(corpus.lang).signature,
        "translator": env.translator.signature,
        "quality": env.task.scorer.signature,
        "reward": env.task.reward.signature,
        "causal": is_causal(env.translator) and env.task.clock.mode != "paper",
    }
    if env.batch.lm:
        signature["lm"] = env.batch.lm.signature
    with locked(folder.path), Progress(console=Console(stderr=True), disable=not progress) as bar:
        folder.check(stored_settings, signature)
        with closing(Trainer(settings, env, held_back, folder, started)) as trainer:
            if not (resumed := not overwrite and trainer.resume()):
                imitating = bar.add_task("Imitating", total=1.0)
                trainer.start(teacher, partial(bar.advance, imitating))
                trainer.validate()
            # Only now, when every part has worked, is anything in the folder replaced.
            if not resumed or trainer.history.rounds < trainer.rounds:
                stage = {"from_step": trainer.steps_done, "command": list(command), "version": VERSION}
                trainer.history.stages.append(stage | {"steps": settings.steps})
                about = {"stages": trainer.history.stages, "held_back": [one.index for one in held_back]}
                folder.begin(stored_settings, signature, about)
                trainer.save()
                yield
            task = bar.add_task("Training", total=trainer.rounds, completed=trainer.history.rounds)
            while trainer.history.rounds < trainer.rounds:
                if latest := trainer.train_round():
                    bar.update(
                        task, description=f"Training: quality {latest['quality']:.3f}, lag {latest['lag_s']:.2f} s"
                    )
                bar.advance(task)
                yield
        trainer.finish(signature)
    yield
