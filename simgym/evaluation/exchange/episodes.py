"""A run played again in its own environment, for what traces do not hold: observations, masks and rewards."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from simgym.core.errors import SimgymError
from simgym.core.talk import whole_talks
from simgym.core.trace import Step, Trace
from simgym.envs.batch import EpisodeBatch
from simgym.envs.text import SiMTTextEnv
from simgym.envs.text_space import UnicodeText

_BATCH = 128


@dataclass
class Recording:
    """One episode. `observations` and `infos` also hold those of `reset`."""

    observations: list[Any]
    infos: list[dict[str, Any]]
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)

    def add(self, action: Any, reward: float, observation: Any, info: Mapping[str, Any]) -> None:
        """Of `info`, only the keys that every step has."""
        self.actions.append(action)
        self.rewards.append(float(reward))
        self.observations.append(observation)
        self.infos.append({key: info[key] for key in self.infos[0]})


@dataclass(frozen=True)
class Recordings:
    episodes: list[Recording]
    observation_space: gym.Space
    action_space: gym.Space
    reward: str
    """Its signature."""


def record_actions(traces: Sequence[Trace], signature: str | None, *, talks: bool, **arguments: Any) -> Recordings:
    """In `simgym/SiMT-v0`, or with `talks` in `simgym/SiMTTalk-v0`. Its translator must have `signature`."""
    plays = [[traces[at] for at in talk] for talk in whole_talks(traces)] if talks else [[trace] for trace in traces]
    arguments |= {"data": [trace.sentence for trace in traces], "talks": talks}
    batch = EpisodeBatch(min(_BATCH, len(plays)), **arguments)
    if signature not in (None, batch.translator.signature):
        raise SimgymError(
            f"The run was played with {signature}, and the translator here is {batch.translator.signature}. "
            "Its observations would be another's. Pass the run's --translator and --device."
        )
    episodes = [one for start in range(0, len(plays), batch.size) for one in _record_batch(batch, plays, start)]
    return Recordings(episodes, batch.observation_space, batch.action_space, batch.task.reward.signature)


def _record_batch(batch: EpisodeBatch, plays: Sequence[Sequence[Trace]], start: int) -> Iterator[Recording]:
    scripts = [[(trace, step) for trace in play for step in trace.steps] for play in plays[start : start + batch.size]]
    rows = range(len(scripts))
    batch.deal(rows, np.random.default_rng(0), range(start, start + len(scripts)))
    batch.observe()
    recordings = [Recording([batch.observations[row].copy()], [batch.info(row)]) for row in rows]
    for turn in range(max(map(len, scripts))):
        due = {row: script[turn] for row, script in enumerate(scripts) if turn < len(script)}
        actions = [int(_asked(due[row][1])) if row in due else 0 for row in range(batch.size)]
        playing = dict(batch.episodes)
        outcome = batch.step(actions)
        for row, (trace, step) in due.items():
            _check_step(playing[row].trace.steps[-1], step, trace)
        batch.observe()
        for row in due:
            info = batch.info(row, outcome.masked[row]) | outcome.closing.get(row, {})
            recordings[row].add(actions[row], outcome.rewards[row], batch.observations[row].copy(), info)
    yield from recordings


def record_text(traces: Sequence[Trace], **arguments: Any) -> Recordings:
    """In `simgym/SiMTText-v0`. A trace keeps a masked move as it took effect, and so does its recording."""
    env, episodes = SiMTTextEnv(data=[trace.sentence for trace in traces], **arguments), []
    for index, trace in enumerate(traces):
        observation, info = env.reset(options={"index": index})
        episodes.append(recording := Recording([observation], [info]))
        for step in trace.steps:
            move = step.move
            action = {"action": int(move.action), "text": move.text, "replacement": move.replacement}
            action |= {"span": np.array(move.span or (0, 0)), "final": int(move.final)}
            action["covered"] = -1 if move.covered is None else move.covered
            observation, reward, _, _, info = env.step(action)
            recording.add(action, reward, observation, info)
        if (env.trace.translation, env.trace.onsets) != (trace.translation, trace.onsets):
            raise SimgymError(f"Sentence {index + 1} was not played as simgym/SiMTText-v0 plays it: alone.")
    assert isinstance(env.action_space, gym.spaces.Dict)
    action_space = gym.spaces.Dict({**env.action_space.spaces, "replacement": UnicodeText()})
    return Recordings(episodes, env.observation_space, action_space, env.task.reward.signature)


def _asked(step: Step) -> int:
    return step.move.action if step.asked is None else step.asked


def _check_step(made: Step, stored: Step, trace: Trace) -> None:
    if made != stored:
        raise SimgymError(
            f"In sentence {trace.sentence.index + 1}, after {stored.heard} words, the environment answers the action "
            f"with {made.move.action.name} {made.move.text!r}, and the trace has {stored.move.action.name} "
            f"{stored.move.text!r}. The run has another translator, action set or release, so it cannot be recorded."
        )
