"""PsFuture on t5-small with and without prefix training, beside wait-k, on ACL 60/60 eval, English to German.

    SIMGYM_TEST_DATA=FOLDER python benchmarks/prefix_training.py runs/prefix [--every 1] [--control] [--keep FOLDER]

The models are trained into the first folder, unless they are there: on ACL 60/60 dev and MCIF, with one recipe.
Differences have 95% intervals from a paired bootstrap.
"""

import argparse
from pathlib import Path

from kept_runs import NAMES, Runs, gain, print_table, shown
from measuring import public_data

from simgym.core.files import write_atomically
from simgym.evaluation.comparison import Bootstrap, Point, at_lag
from simgym.evaluation.curves import draw_curves
from simgym.evaluation.report import report
from simgym.runtime.settings import read_toml
from simgym.training.prefix.settings import PrefixSettings
from simgym.training.prefix.trainer import train_prefix

RECIPE = Path(__file__).parents[1] / "training" / "prefix-t5-small.toml"
TRAINED = {"ratio-0": {"ratio": 0}, "prefix-to-full": {}, "multi-path": {"method": "multi-path"}}
POLICIES = {  # Each from the least patient setting to the most.
    "wait-k": [f"wait-k:k={k}" for k in (3, 5, 7)],
    "PsFuture": [f"psfuture:suffix=eos,threshold={threshold}" for threshold in (0.12, 0.04, 0.01)],
}
CURVES = {
    "wait-k, frozen": (None, "wait-k"),
    "PsFuture, frozen": (None, "PsFuture"),
    "PsFuture, ratio 0": ("ratio-0", "PsFuture"),
    "PsFuture-O": ("prefix-to-full", "PsFuture"),
    "wait-k, multi-path": ("multi-path", "wait-k"),
    "PsFuture-W": ("multi-path", "PsFuture"),
}
COMPARED = [
    ("PsFuture-O", "PsFuture, frozen"),
    ("PsFuture-O", "PsFuture, ratio 0"),
    ("PsFuture-O", "wait-k, frozen"),
    ("PsFuture-W", "wait-k, multi-path"),
    ("PsFuture-W", "wait-k, frozen"),
]


def rising(curve: list[Point]) -> list[Point]:
    """Without the settings that are slower than a more patient one: they write too much, and lag by speaking it."""
    lags = [point["lag_s"][0] for point in curve]
    return [point for at, point in enumerate(curve) if lags[at] <= min(lags[at:])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path, help="the folder for the trained models")
    parser.add_argument("--every", type=int, default=6, help="use every Nth sentence (default 6)")
    parser.add_argument("--lags", type=float, nargs="+", default=[1.6, 2.0, 2.4], help="where curves are compared")
    parser.add_argument("--control", action="store_true", help="add a model with ratio 0: the domain's effect alone")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the traces for the next call")
    parser.add_argument("--plot", help="a PNG of chrF against lag")
    arguments = parser.parse_args()
    data = [str(public_data() / "acl6060" / "dev"), str(public_data() / "parallel" / "mcif.en-de.tsv")]
    trained = {name: changes for name, changes in TRAINED.items() if arguments.control or name != "ratio-0"}
    for name, changes in trained.items():
        train_prefix(PrefixSettings(**read_toml(RECIPE), **changes, data=data), arguments.models / name, progress=True)

    curves, rows = {}, []
    for model in (None, *trained):
        translator = model and arguments.models / model
        runs = Runs(argparse.Namespace(**vars(arguments), split="eval", translator=translator))
        bootstrap = Bootstrap(runs.sentences)
        print(runs.signature)
        wanted = {name: POLICIES[policy] for name, (own, policy) in CURVES.items() if own == model}
        played = runs.traces(["offline", *(spec for specs in wanted.values() for spec in specs)])
        points = {spec: bootstrap.point(traces) for spec, traces in played.items()}
        curves |= {name: [points[spec] for spec in specs] for name, specs in wanted.items()}
        for spec, point in points.items():
            lags = [f"{report(played[spec], [])['al']:.1f}", f"{point['lag_s'][0]:.2f}"]
            rows.append([model or "frozen", f"`{spec}`", *lags, *(shown(point[one], one) for one in ("bleu", "chrf"))])

    print(runs.title)
    print_table(["Model", "Policy", "AL", "`lag_s`", "BLEU", "chrF"], rows)
    for metric in ("chrf", "bleu"):
        at = {name: [at_lag(rising(curve), lag, metric) for lag in arguments.lags] for name, curve in curves.items()}
        gains = (
            [f"{one} − {other}", *(gain(a - b, metric) for a, b in zip(at[one], at[other], strict=True))]
            for one, other in COMPARED
            if other in curves
        )
        print_table([f"{NAMES[metric]} at `lag_s`", *(f"{lag} s" for lag in arguments.lags)], gains)
    if arguments.plot:
        write_atomically(arguments.plot, draw_curves(runs.title, {k: [v] for k, v in curves.items()}, "chrf", None))


if __name__ == "__main__":
    main()
