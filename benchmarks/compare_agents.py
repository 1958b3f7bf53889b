"""Compare runs of LLM agents on one corpus, each with the one before it, by a paired bootstrap.

python benchmarks/compare_agents.py runs/prompted runs/sft runs/grpo [--reward default] [--quality chrf]
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np

from simgym.core.trace_file import read_traces
from simgym.evaluation.comparison import Bootstrap, Resamples, estimate
from simgym.evaluation.rescoring import find_stored
from simgym.metrics import load_scorer
from simgym.rewards import load_reward


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--reward", default="default")
    parser.add_argument("--quality", default="chrf", help="the reward's scorer")
    options = parser.parse_args()
    runs = {path.name: read_traces(find_stored(path)) for path in options.runs}
    sentences = [trace.sentence for trace in next(iter(runs.values()))]
    reward = load_reward(options.reward, scorer=load_scorer(options.quality, lang=sentences[0].lang))
    bootstrap, resamples = (
        Bootstrap(sentences, [load_scorer("bertscore", lang=sentences[0].lang)]),
        Resamples(len(sentences)),
    )
    points = {}
    for name, traces in runs.items():
        early = [sum(delay < len(trace.sentence.words) for delay in trace.delays) for trace in traces]
        scores = reward.score(traces)
        points[name] = {
            **bootstrap.point(traces),
            "written before the end": resamples.mean(early) / resamples.mean([len(one.delays) for one in traces]),
            "reward": resamples.mean([score.total for score in scores]),
            **{f"reward's {part}": resamples.mean([one.parts[part] for one in scores]) for part in reward.part_names},
        }
        _show(name, points[name])
    for before, after in pairwise(points):
        _show(f"{after} less {before}", {key: value - points[before][key] for key, value in points[after].items()})


def _show(title: str, point: dict[str, np.ndarray]) -> None:
    print(title)
    for name, draws in point.items():
        found = estimate(draws)
        print(f"  {name}: {found.value:.3f} ({found.low:.3f} to {found.high:.3f})")


if __name__ == "__main__":
    main()
