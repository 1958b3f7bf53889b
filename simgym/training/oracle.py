"""The start of training from a search: try each action, foresee how the sentence would then end, and learn the gains.

The search knows the future, and the policy cannot. So it does not copy the search's best action, which would have it
write whenever a risky word happened to be right. It learns to take the action with the highest expected gain.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch

from simgym.core.actions import Action, Move
from simgym.core.episode import READ, Episode
from simgym.core.text import CLOSING_MARKS, SENTENCE_MARKS
from simgym.core.view import View
from simgym.envs.rollout import Policy
from simgym.envs.turns import Turns
from simgym.training.foresight import Outlook, write_on_track
from simgym.training.guided import LIMIT, GuidedEnv
from simgym.training.ppo_settings import PPOSettings
from simgym.translators.base import Guess
from simgym.translators.edits import condense, propose

_STRETCHES = 3
_EDITS = (Action.SENTENCE_CUT, Action.PARTIAL_SUMMARIZATION, Action.DROP, Action.PRONOMINALIZATION)
_UNLIKELY_LOSS = 2.0  # What an edit is taken to lose where there is no occasion for it, in seconds of lag.
_SMALLEST_SLIP_COST = 0.2  # A few lucky slips must not teach that slips are free.
_TRUST = 0.25  # What one edit does to a score is mostly luck: this share of its gap to its occasion's mean is believed.
_LONG_SEGMENT = 12
_UPDATES = 500
_BATCH = 512


class _Visit(NamedTuple):
    episode: Episode
    outlook: Outlook
    guess: Guess
    observation: np.ndarray
    mask: np.ndarray
    weight: float


class Lesson(NamedTuple):
    """A row for each state. `known` and the gains have a column for each action; gains are in the guided pay."""

    observations: np.ndarray
    known: np.ndarray
    quality_gains: np.ndarray
    lag_gains: np.ndarray
    """At a price of 1."""
    tried: np.ndarray
    """The known gains that were measured, and not assumed."""
    slips: np.ndarray
    """Whether WRITE would be a slip. Its cost is not among the gains."""
    occasions: np.ndarray
    """For each edit that was tried, the kind of place: the same edit can pay in one kind and lose in another."""


def learn_from_oracle(
    policy: Any, env: GuidedEnv, teacher: Policy, settings: PPOSettings, advance: Callable[[float], object]
) -> dict[str, dict[str, float]]:
    """Fit an SB3 policy to the search, first on the teacher's states and then on its own (DAgger).

    Returns what the search found, for `slip`, each edit and each occasion: the tries, and their mean gains.
    """
    random = np.random.default_rng(settings.seed)
    steps = max(1, -(-settings.imitation_steps // (_STRETCHES * env.num_envs)))
    lessons, slip_gains = [], np.zeros((2, 0))
    env.slip_cost = 0.0
    observations: Any = env.reset()
    for stretch in range(_STRETCHES):
        visits: list[_Visit] = []
        written: list[bool] = []
        for _ in range(steps):
            visits += _visits(env)
            if stretch:
                actions, _ = policy.predict(observations, action_masks=env.batch.masks, deterministic=True)
            else:
                actions = np.array([Action.of(action) for action in teacher(env.batch.turns)])
            written += (actions == Action.WRITE).tolist()
            observations, *_ = env.step(actions)
            advance(1 / (steps * _STRETCHES))
        tries = -(-settings.search_tries // _STRETCHES)
        lessons.append(lesson := search(visits, env, tries, random))
        # Only slips that were made: those that no policy would risk are far worse.
        slipped = [visits[at] for at in random.permutation(np.flatnonzero(lesson.slips & written))[: 3 * tries]]
        slip_gains = np.hstack([slip_gains, _gains(slipped, _translated(slipped, Action.WRITE, env), env)])
        found = {"slip": _summary(slip_gains, env)}
        learned = Lesson(*map(np.concatenate, zip(*lessons, strict=True)))
        fit(policy, learned, env, slip_cost(found), settings, random)
    for action in _EDITS:
        gains = np.array([learned.quality_gains, learned.lag_gains])[:, :, action]
        found[action.name] = _summary(gains[:, learned.tried[:, action]], env)
        for occasion, rows in _by_occasion(learned, action).items():
            found[f"{action.name}: {occasion}"] = _summary(gains[:, rows], env)
    return found


def slip_cost(found: Mapping[str, Mapping[str, float]]) -> float:
    return max(_SMALLEST_SLIP_COST, -found["slip"]["quality"])


def search(visits: Sequence[_Visit], env: GuidedEnv, tries: int, random: np.random.Generator) -> Lesson:
    """What each allowed action would gain. Each edit gets at most `tries`, shared evenly by its occasions."""
    known = np.array([visit.mask for visit in visits], bool)
    quality_gains, lag_gains = np.zeros((2, *known.shape), np.float32)
    tried, slips = np.zeros_like(known), np.zeros(len(visits), bool)
    occasions = np.full(known.shape, "", object)
    for action in Action:
        places: Any = np.flatnonzero(known[:, action])
        if action in _EDITS:
            occasions[places, action] = [_occasion(action, visits[at].episode.view) for at in places]
            likely = occasions[places, action] != ""
            quality_gains[places[~likely], action] = -_UNLIKELY_LOSS
            places, untried = np.split(_in_turns(random.permutation(places[likely]), occasions[:, action]), [tries])
            known[untried, action] = False
        tried[places, action] = True
        chosen = [visits[at] for at in places]
        if action is Action.READ:
            made = [READ] * len(chosen)
        elif action is Action.WRITE:
            written = [write_on_track(one.episode.view, one.guess, one.outlook) for one in chosen]
            made, slips[places] = [move for move, _ in written], [slipped for _, slipped in written]
        else:
            made = _translated(chosen, action, env)
        quality_gains[places, action], lag_gains[places, action] = _gains(chosen, made, env)
    observations = np.array([visit.observation for visit in visits])
    return Lesson(observations, known, quality_gains, lag_gains, tried, slips, occasions)


def fit(
    policy: Any, lesson: Lesson, env: GuidedEnv, slip_cost: float, settings: PPOSettings, random: np.random.Generator
) -> None:
    """Maximise the expected gain plus an entropy bonus. Each state teaches at every price of lag."""
    choices = lesson.known.sum(axis=1) > 1
    if not choices.any():
        return
    lesson = Lesson(*(column[choices] for column in lesson))
    inputs, known, quality_gains, lag_gains, _, slips = map(torch.from_numpy, lesson[:-1])
    for action in _EDITS:
        for places in _by_occasion(lesson, action).values():
            found = quality_gains[places, action].clamp(-LIMIT, LIMIT)
            quality_gains[places, action] = found.mean().lerp(found, _TRUST)
    edited = np.flatnonzero(lesson.tried[:, _EDITS].any(axis=1))
    edited_rows = round(settings.edit_share * _BATCH) if len(edited) else 0
    quality_gains[:, Action.WRITE] -= slip_cost * slips

    def with_haste(rows: Any) -> tuple[torch.Tensor, torch.Tensor]:
        hastes = torch.from_numpy(random.choice(env.prices.hastes, size=(len(rows), 1)).astype(np.float32))
        return torch.cat([inputs[rows], hastes], dim=1) if env.prices.varied else inputs[rows], hastes

    policy.features_extractor.fit(with_haste(torch.arange(len(inputs)))[0])
    optimiser = torch.optim.AdamW(policy.parameters(), weight_decay=1.0)
    for update in range(_UPDATES):
        optimiser.param_groups[0]["lr"] = 5e-3 * (1 - update / _UPDATES)
        drawn = random.integers(len(inputs), size=_BATCH)
        if edited_rows:
            drawn[:edited_rows] = random.choice(edited, edited_rows)
        rows = torch.from_numpy(drawn)
        given, hastes = with_haste(rows)
        gains = (quality_gains[rows] + env.prices.lag_weight(hastes) * lag_gains[rows]).clamp(-LIMIT, LIMIT)
        choice = policy.get_distribution(given, known[rows].numpy())
        loss = -((choice.distribution.probs * gains).sum(dim=1) + settings.temperature * choice.entropy()).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


def _visits(env: GuidedEnv) -> list[_Visit]:
    batch = env.batch
    episodes = [batch.episodes[row].copy() for row in range(batch.size)]
    columns = episodes, env.outlooks, batch.turns.guesses(), batch.observations, batch.masks, env.weights()
    return [_Visit(*parts) for parts in zip(*columns, strict=True)]


def _translated(visits: Sequence[_Visit], action: Action, env: GuidedEnv) -> list[Move]:
    turns = Turns.of([visit.episode for visit in visits], env.batch.translator, env.batch.actions)
    return [move for move, _ in turns.moves([action] * len(visits))]


def _gains(visits: Sequence[_Visit], made: Sequence[Move], env: GuidedEnv) -> np.ndarray:
    """Two rows: what each move gains in quality, and in lag."""
    episodes, before = [visit.episode.copy() for visit in visits], [visit.outlook for visit in visits]
    for episode, move in zip(episodes, made, strict=True):
        episode.apply(move)
    gains = [
        ((after.quality - visit.outlook.quality) * visit.weight, (visit.outlook.lag_s - after.lag_s) * visit.weight)
        for visit, after in zip(visits, env.foresight(episodes, before), strict=True)
    ]
    return np.reshape(gains, (-1, 2)).T


def _summary(gains: np.ndarray, env: GuidedEnv) -> dict[str, float]:
    """Both gains in seconds of lag at the middle price, each clipped as the pay is."""
    priced = (gains * [[1], [env.prices.lag_weight(0.0)]]).clip(-LIMIT, LIMIT)
    quality, lag = (priced.sum(axis=1) / max(1, gains.shape[1])).tolist()
    return {"tries": gains.shape[1], "quality": quality, "lag": lag}


def _occasion(action: Action, view: View) -> str:
    """The kind of place at which an edit would be made. Empty where the search does not try it."""
    if action is Action.DROP:
        return propose(view).drop_kind
    if action is Action.PRONOMINALIZATION:
        return "repeated phrase"
    if view.source_ended:
        return "end of the source"
    if (mark := view.working[-1][-1]) in SENTENCE_MARKS:
        return "full stop"
    if mark in CLOSING_MARKS:
        return "comma, long segment" if len(view.working) >= _LONG_SEGMENT else "comma, short segment"
    keep = len(view.working) - len(view.pending)
    if action is Action.PARTIAL_SUMMARIZATION and condense(view.working, view.source_lang, keep) != view.working:
        return "wordy phrase"
    return ""


def _in_turns(places: np.ndarray, occasions: np.ndarray) -> np.ndarray:
    """The first place of each occasion, then the second of each, and so on."""
    counters: defaultdict[str, count[int]] = defaultdict(count)
    return places[np.argsort([next(counters[occasions[at]]) for at in places], kind="stable")]


def _by_occasion(lesson: Lesson, action: Action) -> dict[str, np.ndarray]:
    """The rows in which an edit was tried."""
    rows = np.flatnonzero(lesson.tried[:, action])
    occasions = lesson.occasions[rows, action]
    return {occasion: rows[occasions == occasion] for occasion in sorted(set(occasions))}
