"""Learned policies against the tuned baselines at equal lag, on ACL 60/60 eval, English to German.

    SIMGYM_TEST_DATA=FOLDER python benchmarks/against_baselines.py --keep runs/baselines --plot curves.png \\
        --learned 'runs/seed0:target_s=1.0|1.3|1.7|2.2' --learned 'runs/seed1:target_s=1.0|1.3|1.7|2.2'

Each --learned is the curve of one training seed: one or more policy specs, with `simgym sweep`'s ranges and choices.
Quality at a lag lies on the line between a curve's two nearest runs. A curve is never extended.

Intervals are 95%, from 1,000 paired resamples of the sentences. Each resample recomputes every run's corpus scores and
lag, the mean over seeds, and which baseline is best. They do not cover the choice of seeds: ± is the seeds' standard
deviation. Learned policies are always run anew; --keep holds the baselines.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from kept_runs import LAGS, NAMES, Runs, arguments_of, curves_in, digits, gain, print_points, print_table, shown

from simgym import SimgymError, load_policy
from simgym.core.files import write_atomically
from simgym.evaluation.comparison import Bootstrap, Point, at_lag, best_of
from simgym.evaluation.curves import draw_curves
from simgym.evaluation.sweep import expand_all
from simgym.metrics import load_scorer
from simgym.translators.base import is_causal

Curve = Sequence[Point]


def rows_of(metric: str, baselines: Mapping[str, Curve], seeds: Sequence[Curve], offline: Point) -> list[list[str]]:
    rivals = {name: [at_lag(curve, lag, metric) for lag in LAGS] for name, curve in baselines.items()}
    rows = [[name, *(shown(draws, metric) for draws in by_lag)] for name, by_lag in rivals.items()]
    rows.append([f"offline, at {offline['lag_s'][0]:.1f} s", *[shown(offline[metric], metric)] * len(LAGS)])
    if not seeds:
        return rows
    # Lags × seeds × draws. A mean is not reached unless every seed reaches the lag.
    learned = np.array([[at_lag(curve, lag, metric) for curve in seeds] for lag in LAGS])
    means = learned.mean(axis=1)
    cells = [shown(mean, metric) for mean in means]
    if len(seeds) > 1:
        rows += [
            [f"learned, seed {at + 1}", *(shown(one, metric) for one in learned[:, at])] for at in range(len(seeds))
        ]
        spreads = learned[:, :, 0].std(axis=1, ddof=1)
        cells = [
            cell if np.isnan(spread) else f"{cell} ± {spread:.{digits(metric)}f}"
            for cell, spread in zip(cells, spreads, strict=True)
        ]
    rows.append([f"**learned**, mean of {len(seeds)}", *cells])
    against = {"the best baseline": [best_of(draws) for draws in zip(*rivals.values(), strict=True)]}
    against |= {"wait-k": rivals["wait-k"]} if "wait-k" in rivals else {}
    against["offline"] = [offline[metric]] * len(LAGS)
    for name, others in against.items():
        rows.append([f"above {name}", *(gain(mean - other, metric) for mean, other in zip(means, others, strict=True))])
    return rows


def main() -> None:
    parser = arguments_of(__doc__, split="eval", every=1)
    parser.add_argument("--learned", nargs="+", action="append", default=[], metavar="SPEC", help="one seed's curve")
    parser.add_argument("--split", choices=["dev", "eval"], default="eval")
    parser.add_argument("--no-bertscore", action="store_true", help="leave out the slowest metric")
    parser.add_argument("--plot", help="a PNG of chrF against lag")
    arguments = parser.parse_args()
    tuned, seeds = curves_in(arguments.settings, "tuned"), [expand_all(specs) for specs in arguments.learned]
    kept = [*(spec for specs in tuned.values() for spec in specs), "offline"]
    every_spec = list(dict.fromkeys([*kept, *(spec for specs in seeds for spec in specs)]))
    if peeking := [spec for spec in every_spec if not is_causal(load_policy(spec))]:
        raise SimgymError(f"'{peeking[0]}' is not causal, so it has no place in this comparison.")

    runs = Runs(arguments)
    scorers = [] if arguments.no_bertscore else [load_scorer("bertscore", lang="de")]
    bootstrap = Bootstrap(runs.sentences, scorers)
    played = runs.traces(every_spec, anew=set(every_spec) - set(kept))
    points = {spec: bootstrap.point(traces) for spec, traces in played.items()}
    baselines = {name: [points[spec] for spec in specs] for name, specs in tuned.items()}
    learned = [[points[spec] for spec in specs] for specs in seeds]

    print(runs.title, runs.signature, *(scorer.signature for scorer in scorers), sep="\n")
    for metric in ["chrf", "bleu", *(scorer.name for scorer in scorers)]:
        heads = [f"{NAMES[metric]} at `lag_s`", *(f"{lag} s" for lag in LAGS)]
        print_table(heads, rows_of(metric, baselines, learned, points["offline"]))
    if arguments.points:
        print_points(points)
    if arguments.plot:
        curves = {name: [curve] for name, curve in baselines.items()} | ({"learned": learned} if learned else {})
        write_atomically(arguments.plot, draw_curves(runs.title, curves, "chrf", points["offline"]))


if __name__ == "__main__":
    try:
        main()
    except SimgymError as error:
        raise SystemExit(str(error)) from None
