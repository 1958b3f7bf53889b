"""Reference episodes, which show any change in what an environment id does.

    python tests/stored_episodes.py [--overwrite]

records them for each id that has none. Use `--overwrite` only for an id that has not been released: a change to any
other needs a new version of the id.
"""

import json
import random
import sys
import zlib
from dataclasses import asdict, is_dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np

from simgym import Action, Sentence, Trace
from simgym.core.files import write_atomically
from simgym.core.trace_file import dumps
from simgym.translators.base import NO_GUESS, Guess

STORED = Path(__file__).with_name("stored")
CORPUS = STORED / "format-1" / "corpus.jsonl"
ENV_IDS = [name for name in gym.registry if name.startswith("simgym/")]

_GLOSSES = """
we Wir 我们 | built bauten 造了 | a einen 一个 | small kleine 小 | hive Stock 蜂箱 |
and und 而且 | it es 它 | was machte 很 | fun Spaß 有趣 | the Die 这 |
needs braucht 需要 | frames Rahmen 框 | meet treffen 见面 | on am 在 | monday Montag 周一 |
tuesday Dienstag 周二 | bees Bienen 蜜蜂 | not nicht 不 | fly fliegen 飞 | in im 在 |
rain Regen 雨中
"""
_CHINESE = [Sentence.from_text("The bees um do not fly in rain.", "蜜蜂不在雨中飞。", lang="zh")]
CASES = {
    "defaults": ({"data": CORPUS, "lang": "de"}, 4),
    "shaped": ({"data": CORPUS, "lang": "de", "reward": "default:shaped=true", "clock": "paper"}, 1),
    "chinese": ({"data": _CHINESE, "lang": "zh"}, 1),
}
"""Arguments, and how many sentences to play at least. The Chinese sentence has no times, so they are estimated."""


class Glosser:
    """Word for word. Its numbers come from a checksum of the state, so they are the same on any processor."""

    signature = "glosser"

    def __init__(self, lang="de"):
        self._space = "" if lang == "zh" else " "
        self._glosses = {row[0]: row[2 if lang == "zh" else 1] for row in map(str.split, _GLOSSES.split("|"))}

    def gloss(self, word):
        return self._glosses.get(word.strip(",.").lower(), word.strip(",."))

    def next_words(self, states):
        return [self._guess(state) for state in states]

    def complete(self, states):
        return [self._space.join(self._rest(state)) + "." for state in states]

    def shorten(self, states):
        return [(self._space.join(self._rest(state)[1:]),) for state in states]

    def _rest(self, state):
        said, words = len("".join(state.output.split())), list(map(self.gloss, state.source))
        while words and said > 0:
            said -= len(words.pop(0))
        return words

    def _guess(self, state):
        if not (rest := self._rest(state)):
            return NO_GUESS
        sure = (9 + zlib.crc32(" ".join((*state.source, state.output)).encode()) % 7) / 16
        at = len(state.source) - len(rest)
        attention = tuple(0.5 if place == at else 1 / 32 for place in range(len(state.source)))
        return Guess(rest[0], sure, (1 - sure) / 2, 4 * (1 - sure), (1 - sure) / 4, sure**2, len(rest) == 1, attention)


def file_of(env_id):
    return STORED / "episodes" / f"{env_id.removeprefix('simgym/')}.jsonl"


def make(env_id, case):
    arguments = CASES[case][0]
    translator = {} if "Text" in env_id else {"translator": Glosser(arguments["lang"])}
    return gym.make(env_id, quality="chrf", **arguments, **translator)


def reset(env, case, seed):
    observation, info = env.reset(seed=seed)
    return plain({"case": case, "seed": seed, "observation": observation, "info": info})


def step(env, action):
    names = ("observation", "reward", "terminated", "truncated", "info")
    return plain({"action": action, **dict(zip(names, env.step(action), strict=True))})


def plain(value):
    """As JSON holds it."""
    if isinstance(value, Trace):
        return plain(json.loads(dumps(value)))
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if is_dataclass(value):
        return plain(asdict(value))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return round(value, 7) if isinstance(value, float) else value


def _choose(env, mask, dice):
    """Mostly an allowed action, with the rare edits first, and now and then a masked one."""
    weights = [weight if allowed else 0.3 for weight, allowed in zip((8, 4, 0.6, 5, 1.5, 40), mask, strict=True)]
    [action] = dice.choices(list(Action), weights)
    if isinstance(env.action_space, gym.spaces.Discrete):
        return int(action)
    view = env.unwrapped.view
    said = "" if action in (Action.READ, Action.DROP) else " ".join(map(Glosser(view.lang).gloss, view.pending))
    return {"action": action.name, "text": said, "final": view.source_ended and action is Action.WRITE}


def hold_every_action(entries):
    infos = [entry["info"] for entry in entries]
    taken = {Action.of(one["action"]) for info in infos if "trace" in info for one in info["trace"]["steps"]}
    return taken == set(Action) and any(info["masked"] for info in infos)


def record(env_id):
    """The first random play in which every action takes effect, and one is masked."""
    return next(filter(hold_every_action, (list(_play(env_id, random.Random(seed))) for seed in range(50))))


def _play(env_id, dice):
    for case, (arguments, sentences) in CASES.items():
        if "Talk" in env_id and arguments["data"] is not CORPUS:
            continue
        env, seed = make(env_id, case), 0
        while sentences > 0:
            yield (last := reset(env, case, seed))
            seed = None
            while not last.get("terminated"):
                yield (last := step(env, _choose(env, last["info"]["action_mask"], dice)))
                sentences -= "trace" in last["info"]


if __name__ == "__main__":
    for env_id in ENV_IDS:
        if sys.argv[1:] == ["--overwrite"] or not file_of(env_id).exists():
            lines = (json.dumps(entry, ensure_ascii=False, separators=(",", ":")) + "\n" for entry in record(env_id))
            write_atomically(file_of(env_id), "".join(lines))
            print(f"Recorded {file_of(env_id)}")
