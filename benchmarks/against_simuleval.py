"""Wait-3 with an empty cache, in simgym and in SimulEval 1.1.4, on the same model and sentences.

    SIMGYM_TEST_DATA=FOLDER python benchmarks/against_simuleval.py simuleval-venv/bin/simuleval

docs/exchange.md says how to make that venv. Each side is one whole command, with its start-up and its scoring.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import sacrebleu
from measuring import cost_of, public_data

from simgym import load_corpus, read_traces


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("simuleval", help="SimulEval's command, in its own venv")
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    corpus = load_corpus(public_data() / "acl6060" / "eval", lang="de", limit=arguments.limit)
    references = [sentence.reference for sentence in corpus]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "data.en").write_text("".join(sentence.source + "\n" for sentence in corpus), encoding="utf-8")
        (scratch / "data.de").write_text("".join(reference + "\n" for reference in references), encoding="utf-8")
        ours = [sys.executable, "-m", "simgym", "eval", "--policy", "wait-k:k=3", "--lang", "de", "--quality", "chrf"]
        ours += ["--device", "cpu", "--data", f"{scratch}/data", "--out", f"{scratch}/ours"]
        theirs = [arguments.simuleval, "--agent", str(Path(__file__).with_name("simuleval_agent.py"))]
        theirs += ["--source", f"{scratch}/data.en", "--target", f"{scratch}/data.de", "--output", f"{scratch}/theirs"]
        costs = cost_of(ours, scratch), cost_of([*theirs, "--no-progress-bar"], scratch)
        log = (scratch / "theirs" / "instances.log").read_text(encoding="utf-8").splitlines()
        outputs = (
            [trace.translation for trace in read_traces(scratch / "ours" / "traces.jsonl")],
            [json.loads(line)["prediction"] for line in log],
        )
    print(f"{len(corpus)} sentences\n{'':10} {'wall s':>8} {'CPU s':>8} {'peak MB':>8} {'chrF':>6}")
    for tool, cost, output in zip(("simgym", "SimulEval"), costs, outputs, strict=True):
        chrf = sacrebleu.corpus_chrf(output, [references]).score
        print(f"{tool:10} {cost.wall_s:8.1f} {cost.cpu_s:8.1f} {cost.peak_mb:8.0f} {chrf:6.2f}")
    print(f"ratio      {costs[1].wall_s / costs[0].wall_s:8.1f} {costs[1].cpu_s / costs[0].cpu_s:8.1f}")


if __name__ == "__main__":
    main()
