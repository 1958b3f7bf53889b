"""Traces as the output folder of a SimulEval run, which SimulEval and OmniSTEval can score."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import yaml

from simgym.core.errors import SimgymError, unknown
from simgym.core.files import write_atomically
from simgym.core.talk import carries_queue
from simgym.core.text import CHARACTER_LANGUAGES
from simgym.core.trace import Trace
from simgym.evaluation.logs import read_log
from simgym.evaluation.report import check_traces
from simgym.metrics import time_delays, word_delays
from simgym.metrics.overlap import Bleu

SourceType = Literal["text", "speech"]
FILES = LOG, CONFIG, SOURCES, REFERENCES = "instances.log", "config.yaml", "source.txt", "references.txt"


def export_instances(
    traces: Sequence[Trace], out: str | Path, *, source_type: SourceType = "text", causal: bool = True
) -> list[str]:
    """Write `FILES` into the folder `out`, and say where other tools' scores will differ from those of the traces.

    Delays count source words or, for `speech`, milliseconds. With `causal=False`, each line is marked so.
    """
    check_traces(traces)
    if source_type not in ("text", "speech"):
        raise unknown("source type", source_type, ("text", "speech"))
    out, sentences = Path(out), [trace.sentence for trace in traces]
    causal = causal and all(trace.clock.mode != "paper" for trace in traces)
    mark = {} if causal else {"causal": False}
    # ASCII, as SimulEval writes it: it reads the log in the locale's encoding.
    lines = [json.dumps(_instance(at, trace, source_type) | mark) for at, trace in enumerate(traces)]
    config = {"source_type": source_type, "target_type": "text", "target_lang": sentences[0].lang}
    write_atomically(out / CONFIG, yaml.safe_dump(config))
    write_atomically(out / SOURCES, "".join(" ".join(sentence.words) + "\n" for sentence in sentences))
    write_atomically(out / REFERENCES, "".join(" ".join(one.reference.split()) + "\n" for one in sentences))
    write_atomically(out / LOG, "".join(line + "\n" for line in lines))
    return _differences(traces, out / LOG, causal)


def scoring_commands(out: Path, lang: str) -> list[str]:
    """The commands by which the two tools count units and split text as simgym does."""
    simuleval = ["simuleval", "--score-only", "--output", str(out)]
    omnisteval = ["omnisteval", "shortform", "--hypothesis_file", str(out / LOG)]
    omnisteval += ["--ref_sentences_file", str(out / REFERENCES)]
    if lang in CHARACTER_LANGUAGES:
        tokenizer = dict(part.split(":", 1) for part in Bleu(lang).signature.split("|"))["tok"]
        simuleval += ["--eval-latency-unit", "char", "--sacrebleu-tokenizer", tokenizer]
        omnisteval += ["--char_level", "--bleu_tokenizer", tokenizer]
    else:
        omnisteval += ["--word_level"]
    return [shlex.join(simuleval), shlex.join(omnisteval)]


def _instance(index: int, trace: Trace, source_type: SourceType) -> dict[str, Any]:
    delays = word_delays(trace) if source_type == "text" else time_delays(trace)
    if not delays.source_length:
        raise SimgymError(f"Sentence {index + 1} lasts no time, so its delays cannot be given in milliseconds.")

    def rounded(values: Sequence[float]) -> list[float]:
        return [round(value, 6) for value in values]

    # SimulEval writes zeros for text. For speech it would score zeros as real times.
    elapsed = [0] * len(delays.values) if source_type == "text" else delays.with_compute
    return {
        "index": index,
        "prediction": trace.translation,
        "delays": rounded(delays.values),
        **({} if elapsed is None else {"elapsed": rounded(elapsed)}),
        "prediction_length": len(delays.values),
        "reference": trace.sentence.reference or None,
        "source": " ".join(trace.sentence.words),
        "source_length": round(delays.source_length, 6),
    }


def _differences(traces: Sequence[Trace], path: Path, causal: bool) -> list[str]:
    log, notes = read_log(path), []
    if not causal:
        notes.append("This run is not causal. Each line says so, but only simgym reads that mark.")
    if empty := sum(not trace.translation for trace in traces):
        notes.append(f"{empty} outputs are empty. Other tools leave those out of their latency, which lowers it.")
    if carries_queue(traces):
        notes.append("The log holds commits, sentence by sentence. The backlog of whole talks is not in it.")
    if log.source_type == "text":
        notes.append(
            "SimulEval takes a stored log's words for milliseconds in ATD. Ignore its ATD, and OmniSTEval's CA rows."
        )
    return notes
