"""What the four new actions are worth to a trained policy: all six, each alone, and READ and WRITE only.

    SIMGYM_TEST_DATA=FOLDER python benchmarks/action_ablation.py sentences runs/acl/seed-*
    SIMGYM_TEST_DATA=FOLDER python benchmarks/action_ablation.py repairs runs/acl/seed-*
    SIMGYM_TEST_DATA=FOLDER python benchmarks/action_ablation.py talks runs/talks

Each policy covers a curve, and plays with the other actions masked; it is not trained again. Scores are means over the
policies. Each curve is compared with that of READ and WRITE at the middle of their shared range: its chrF at equal lag,
and its lag at equal chrF. Intervals are 95%, from paired resamples of the sentences.

- sentences: ACL 60/60 eval; then its sentences with a filler, and those of 25 words or more.
- repairs: Disfl-QA dev. The reference is the translator's own rendering of the fluent question, so it is model-written.
- talks: whole talks of ACL 60/60 eval, at three speaking rates. Sentences of a talk are not independent, so the
  intervals of lag are too narrow there.
"""

import argparse
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, product

import numpy as np
from kept_runs import gain, print_table
from measuring import public_data

from simgym import Action, Clock, Episode, Sentence, Trace, load_corpus, load_translator
from simgym.core.talk import Talk, episode_after, talks_of
from simgym.envs.features import DIVERGENCE
from simgym.envs.rollout import run_policy
from simgym.envs.turns import Turns, action_set
from simgym.evaluation.comparison import Bootstrap
from simgym.policies.learned import Learned
from simgym.translators import State, Translator

PLAIN = "read,write"
ACTION_SETS = (PLAIN, "all", "cut", "drop", "partial_summarization", "pronoun")
FILLER = re.compile(r"\b(um|uh|ah|eh|hmm)\b", re.IGNORECASE)
LONG = 25

Curves = Mapping[str, Sequence[Sequence[Sequence[Trace]]]]
"""By action set: hastes × policies × sentences."""


def between(at: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """In each draw, the curve's y at an x. The curve is made to rise, and is never extended."""
    rows = zip(at, np.maximum.accumulate(xs).T, np.maximum.accumulate(ys).T, strict=True)
    return np.array([np.interp(x, line_xs, line_ys, left=np.nan, right=np.nan) for x, line_xs, line_ys in rows])


def middle(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (np.maximum(one[0], other[0]) + np.minimum(one.max(axis=0), other.max(axis=0))) / 2


def compare(title: str, curves: Curves, places: Sequence[int]) -> None:
    bootstrap = Bootstrap([curves[PLAIN][0][0][at].sentence for at in places])
    rows, lines = [], {}
    for name, curve in curves.items():
        points = [[bootstrap.point([run[at] for at in places]) for run in runs] for runs in curve]
        lines[name] = [np.mean([[one[key] for one in row] for row in points], axis=1) for key in ("lag_s", "chrf")]
        (lags, chrfs), (plain_lags, plain_chrfs) = lines[name], lines[PLAIN]
        lag, chrf = middle(lags, plain_lags), middle(chrfs, plain_chrfs)
        more_chrf = between(lag, lags, chrfs) - between(lag, plain_lags, plain_chrfs)
        more_lag = 100 * (between(chrf, chrfs, lags) / between(chrf, plain_chrfs, plain_lags) - 1)
        runs = [run for runs in curve for run in runs]
        used = sum((Counter(run[at].action_counts) for run in runs for at in places), Counter())
        rows.append(
            [
                name,
                ", ".join(f"{y:.1f} at {x:.2f} s" for x, y in zip(lags[:, 0], chrfs[:, 0], strict=True)),
                *(("", "") if name == PLAIN else (gain(more_chrf, "chrf"), gain(more_lag, "chrf"))),
                " / ".join(f"{used[action.name] / len(runs):.0f}" for action in list(Action)[2:]),
            ]
        )
    print(f"\n{title}, {len(places)} sentences")
    print_table(
        ["Actions", "chrF", "chrF at equal lag", "Lag at equal chrF, %", "Cuts / drops / summaries / pronouns"], rows
    )


def play_sentences(
    policies: Sequence[Sequence[Learned]], sentences: Sequence[Sentence], translator: Translator
) -> Curves:
    def run(policy: Learned, actions: str) -> list[Trace]:
        return run_policy(policy, sentences, translator, actions=action_set(actions), batch_size=256)

    return {name: [[run(policy, name) for policy in row] for row in policies] for name in ACTION_SETS}


@dataclass
class Booth:
    """One policy on one talk."""

    policy: Learned
    actions: frozenset[Action]
    talk: Talk
    episode: Episode
    traces: list[Trace] = field(default_factory=list)


def play_booths(booths: Sequence[Booth], translator: Translator) -> None:
    """All at once, since a talk alone would give the translator one state at a time."""
    while booths:
        first = booths[0].policy
        Turns.of([booth.episode for booth in booths], translator).observations(DIVERGENCE in first.features, first.lm)
        actions = []
        for (policy, allowed), alike in groupby(booths, lambda booth: (booth.policy, booth.actions)):
            actions += policy(Turns.of([booth.episode for booth in alike], translator, allowed))
        made = Turns.of([booth.episode for booth in booths], translator).moves(actions)
        for booth, (move, _) in zip(booths, made, strict=True):
            if booth.episode.apply(move).move.final:
                booth.traces.append(trace := booth.episode.trace)
                if len(booth.traces) < len(booth.talk):
                    booth.episode = episode_after(trace, booth.talk[len(booth.traces)], trace.clock)
        booths = [booth for booth in booths if not booth.episode.done]


def on_talks(policies: Sequence[Sequence[Learned]], talks: Sequence[Talk], translator: Translator) -> None:
    speeds, flat = (0.9, 1.0, 1.1), [policy for row in policies for policy in row]
    booths = {
        (speed, name, policy): [
            Booth(policy, action_set(name), talk, Episode(talk[0], Clock(speed=speed))) for talk in talks
        ]
        for name, policy, speed in product(ACTION_SETS, flat, speeds)
    }
    play_booths([booth for group in booths.values() for booth in group], translator)
    runs = {key: [trace for booth in group for trace in booth.traces] for key, group in booths.items()}
    for speed in speeds:
        curves = {name: [[runs[speed, name, policy] for policy in row] for row in policies] for name in ACTION_SETS}
        compare(f"{len(talks)} talks at speed {speed}", curves, range(sum(map(len, talks))))


def repairs(limit: int | None, translator: Translator) -> list[Sentence]:
    lines = (public_data() / "disfl_qa" / "dev.tsv").read_text(encoding="utf-8").strip().split("\n")[1:]
    pairs = [line.split("\t")[1:] for line in lines[:limit]]
    references = translator.complete([State(tuple(fluent.split()), "") for _, fluent in pairs])
    return [
        Sentence.from_text(said, text, lang="de") for (said, _), text in zip(pairs, references, strict=True) if text
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", choices=["sentences", "repairs", "talks"])
    parser.add_argument("policies", nargs="+", help="training runs, one for each seed")
    parser.add_argument("--hastes", nargs="+", type=float, default=[1.0, 0.0, -1.0])
    parser.add_argument("--limit", type=int, help="use the first N sentences")
    arguments = parser.parse_args()
    hastes = sorted(arguments.hastes, reverse=True)
    policies = [[Learned.load(path, haste=haste) for path in arguments.policies] for haste in hastes]
    translator = load_translator(lang="de")
    if arguments.data == "repairs":
        questions = repairs(arguments.limit, translator)
        compare("Disfl-QA dev", play_sentences(policies, questions, translator), range(len(questions)))
        return
    corpus = load_corpus(public_data() / "acl6060" / "eval", lang="de", limit=arguments.limit)
    if arguments.data == "talks":
        on_talks(policies, talks_of(corpus), translator)
        return
    curves = play_sentences(policies, corpus, translator)
    compare("ACL 60/60 eval", curves, range(len(corpus)))
    compare("With a filler", curves, [one.index for one in corpus if FILLER.search(one.source)])
    compare(f"Of {LONG} words or more", curves, [one.index for one in corpus if len(one.words) >= LONG])


if __name__ == "__main__":
    main()
