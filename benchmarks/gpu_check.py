"""Check a GPU against the CPU, and time both.

    python benchmarks/gpu_check.py [--device cuda] [--json]

Each model is built in a temporary folder, at its real size with random weights, so nothing is downloaded. It runs on
the CPU in fp32, and then on the device in fp32 and in bf16. The exit code is 1 if a run fails or lies further from the
CPU's than its tolerance, and 2 if there is no such device. `llm` takes steps of the Qwen3-8B recipes for SFT and GRPO.
"""

import argparse
import gc
import json
import sys
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from gpu_timing import timed
from gpu_training import print_training, training_rows
from random_models import MODELS, SMALL
from rich.console import Console
from rich.table import Table
from transformers.utils import logging

from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.data import load_corpus
from simgym.metrics import load_scorer
from simgym.runtime.devices import resolve_device
from simgym.translators import State, load_translator
from simgym.translators.engines import Engine

# The largest absolute difference from the CPU; for `words`, the share of next words that differ. The best tokens of a
# random model are nearly tied, so bf16 is not asked for the same words.
TOLERANCES = {
    "fp32": {"logits": 2e-3, "attention": 1e-4, "confidence": 1e-3, "words": 0.02, "scores": 1e-4},
    "bf16": {"logits": 0.3, "attention": 0.02, "confidence": 0.1, "scores": 0.02},
}
_PREFIXES = 6


@dataclass(frozen=True)
class Run:
    signature: str
    inputs: int
    seconds: float
    peak_mb: float | None
    values: dict[str, np.ndarray]


def states(sentences: Sequence[Sentence]) -> list[State]:
    """Prefixes of each source, with output that lags two words behind."""
    made = []
    for sentence in sentences:
        for part in range(1, _PREFIXES + 1):
            read = max(1, len(sentence.words) * part // _PREFIXES)
            made.append(State(sentence.words[:read], " ".join(sentence.reference.split()[: max(0, read - 2)])))
    return list(dict.fromkeys(made))


def triples(sentences: Sequence[Sentence]) -> list[list[str]]:
    """Sources, hypotheses and references. A hypothesis lacks its last word, lacks every other word, or is English."""
    made = []
    for sentence in sentences:
        words = sentence.reference.split()
        hypotheses = (" ".join(words[:-1]), " ".join(words[::2]), " ".join(sentence.words[1:]))
        made += [(sentence.source, hypothesis, sentence.reference) for hypothesis in hypotheses]
    return [list(column) for column in zip(*made, strict=True)]


def forced_decoding(engine: Engine) -> dict[str, np.ndarray]:
    """Logits and attention along fixed tokens, in rows of unequal lengths that fork, swap and leave the batch."""
    rng = np.random.default_rng(0)

    def tokens(count: int) -> tuple[int, ...]:
        return tuple(rng.integers(3, SMALL.vocabulary - 1, count).tolist())

    lengths = [3, 9, 24, 60]
    decoding = engine.start([tokens(length) for length in lengths], [tokens(length) for length in (1, 14, 5, 40)])
    logits, attention = [], []
    for parents in ([], [0, 1, 1, 2, 3, 3], [5, 2, 1, 0], [1]):
        if parents:
            decoding.advance(parents, tokens(len(parents)))
            lengths = [lengths[parent] for parent in parents]
        logits.append(decoding.logits.copy())
        attention += [row[:length].copy() for row, length in zip(decoding.attention, lengths, strict=True)]
    decoding.close()
    return {"logits": np.concatenate(logits), "attention": np.concatenate(attention)}


def run(scorer_name: str | None, folder: Path, device: str, precision: str, engine: str, count: int) -> Run:
    # The last run's model must not count towards this one's memory.
    gc.collect()
    if device == "mps":
        torch.mps.empty_cache()
    # Translators and scorers remember their answers, so the warm-up has sentences of its own.
    warm_up = load_corpus("sample:train", lang="de", limit=1 if device == "cpu" else count)
    sentences = load_corpus("sample:test", lang="de", limit=count)
    place: dict[str, Any] = {"lang": "de", "device": device, "cache": False}
    if scorer_name:
        scorer = load_scorer(f"{scorer_name}:model={folder},precision={precision}", **place)
        scorer(*triples(warm_up))
        columns = triples(sentences)
        scores, seconds, peak_mb = timed(lambda: scorer(*columns), device)
        return Run(scorer.signature, len(scores), seconds, peak_mb, {"scores": np.array(scores)})
    translator: Any = load_translator(f"{folder}:precision={precision},engine={engine}", **place)
    translator.next_words(states(warm_up))
    asked = states(sentences)
    guesses, seconds, peak_mb = timed(lambda: translator.next_words(asked), device)
    values = forced_decoding(translator.engine) | {
        "confidence": np.array([(each.top_prob, each.second_prob, each.entropy, each.stop_prob) for each in guesses]),
        "words": np.array([each.text for each in guesses]),
    }
    return Run(translator.signature, len(guesses), seconds, peak_mb, values)


def compare(found: Run, wanted: Run, precision: str) -> dict[str, Any]:
    checks = {}
    for name, tolerance in TOLERANCES[precision].items():
        if name in wanted.values:
            ours, theirs = found.values[name], wanted.values[name]
            difference = float((ours != theirs).mean() if name == "words" else np.abs(ours - theirs).max())
            checks[name] = {
                "difference": difference if np.isfinite(difference) else None,
                "tolerance": tolerance,
                # How far apart the CPU's own values lie: a tolerance above this would show nothing.
                "range": None if name == "words" else float(np.ptp(theirs)),
                "ok": difference <= tolerance,
            }
    return {
        "ok": all(check["ok"] for check in checks.values()),
        "signature": found.signature,
        "inputs": found.inputs,
        "cpu_s": wanted.seconds,
        "device_s": found.seconds,
        "speed_ratio": wanted.seconds / found.seconds,
        "peak_mb": found.peak_mb,
        "checks": checks,
    }


def check(name: str, device: str, small: bool, count: int) -> Iterator[dict[str, Any]]:
    """A row for each precision. A run that fails on the device is a row too, so that the others are still seen."""
    model = MODELS[name]
    with TemporaryDirectory(prefix="simgym-") as temporary:
        folder = Path(temporary, name)
        model.build(folder, SMALL if small else model.size)
        wanted = run(model.scorer, folder, "cpu", "fp32", "fast", count)
        for precision in TOLERANCES:
            try:
                result = compare(run(model.scorer, folder, device, precision, "plain", count), wanted, precision)
            except Exception as error:
                traceback.print_exc()
                result = {"ok": False, "error": f"{type(error).__name__}: {error}"}
            yield {"model": name, "precision": precision, **result}


def print_table(report: dict[str, Any]) -> None:
    title = f"{report['hardware']} against the CPU in fp32 (torch {report['torch']}, CPU threads: {report['threads']})"
    table = Table("Model", "Precision", "Inputs", "CPU s", "Device s", "Speed", "Peak MB", title=title, box=None)
    table.add_column("Difference / tolerance")
    table.add_column("Result")
    for row in report["rows"]:
        if "error" in row:
            table.add_row(row["model"], row["precision"], *[""] * 5, row["error"], "FAILED")
            continue
        differences = [
            f"{name} {np.nan if each['difference'] is None else each['difference']:.2g} / {each['tolerance']:g}"
            for name, each in row["checks"].items()
        ]
        figures = [str(row["inputs"]), f"{row['cpu_s']:.3f}", f"{row['device_s']:.3f}", f"{row['speed_ratio']:.2f}×"]
        peak = "-" if row["peak_mb"] is None else f"{row['peak_mb']:.0f}"
        verdict = "ok" if row["ok"] else "MISMATCH"
        table.add_row(row["model"], row["precision"], *figures, peak, "\n".join(differences), verdict)
    Console(width=120, markup=False).print(table)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="auto", help="auto, cuda, cuda:N, mps, or cpu to run the GPU's code there")
    parser.add_argument("--models", nargs="+", choices=[*MODELS, "llm"], default=[*MODELS, "llm"])
    parser.add_argument("--sentences", type=int, default=84, help="of the sample's test part, which has 84")
    parser.add_argument("--small", action="store_true", help="tiny models, whose times mean nothing")
    parser.add_argument("--json", action="store_true", help="print one JSON object in place of the table")
    options = parser.parse_args(arguments)
    if options.sentences < 1:
        parser.error("--sentences must be at least 1")
    try:
        device = resolve_device(options.device)
    except SimgymError as error:
        parser.error(str(error))
    if device == "cpu" and options.device != "cpu":
        parser.error(
            f"torch {torch.__version__} finds no CUDA device. Pass --device mps for an Apple GPU, "
            "or --device cpu to run the GPU's code on the CPU."
        )
    logging.disable_progress_bar()
    rows: list[dict[str, Any]] = []
    training: list[dict[str, Any]] = []
    for name in dict.fromkeys(options.models):
        print(f"Checking {name}...", file=sys.stderr)
        if name == "llm":
            training += training_rows(device, options.small)
        else:
            rows += check(name, device, options.small, options.sentences)
    report = {
        "ok": all(row["ok"] for row in rows + training),
        "device": device,
        "hardware": torch.cuda.get_device_name(device) if device.startswith("cuda") else device,
        "torch": torch.__version__,
        "threads": torch.get_num_threads(),
        "small": options.small,
        "rows": rows,
        "training": training,
    }
    if options.json:
        print(json.dumps(report, indent=2))
    else:
        print_table(report)
        print_training(training)
    return 0 if report["ok"] else 1


if __name__ == "__main__":
    sys.exit(main())
