"""PsFuture by suffix, beside wait-k, on every second sentence of ACL 60/60 eval, English to German.

    SIMGYM_TEST_DATA=FOLDER python benchmarks/psfuture_suffixes.py [--every 1] [--keep runs/baselines]

The runs are those under [suffixes] in policies/baselines.toml. Each of PsFuture's is compared with the wait-k curve at
its own lag, with a 95% interval from a paired bootstrap.
"""

from kept_runs import Runs, arguments_of, curves_in, gain, print_points, print_table, shown

from simgym.evaluation.comparison import Bootstrap, at_lag


def main() -> None:
    arguments = arguments_of(__doc__, split="eval", every=2).parse_args()
    named, runs = curves_in(arguments.settings, "suffixes"), Runs(arguments)
    bootstrap = Bootstrap(runs.sentences)
    played = runs.traces(spec for specs in named.values() for spec in specs)
    points = {spec: bootstrap.point(traces) for spec, traces in played.items()}
    wait_k, rows = [points[spec] for spec in named["wait-k"]], []
    for name, specs in named.items():
        for spec in specs:
            point = points[spec]
            above = gain(point["chrf"] - at_lag(wait_k, point["lag_s"], "chrf"), "chrf")
            scores = f"{point['lag_s'][0]:.2f}", shown(point["bleu"], "bleu"), shown(point["chrf"], "chrf")
            rows.append([f"`{spec}`", *scores, ""] if name == "wait-k" else [f"`{name}`", *scores, above])
    print(runs.title, runs.signature, sep="\n")
    print_table(["Suffix or policy", "`lag_s`", "BLEU", "chrF", "chrF above wait-k (95% interval)"], rows)
    if arguments.points:
        print_points(points)


if __name__ == "__main__":
    main()
