"""The part of gpu_check.py for LLMs: batched decoding, and steps of the Qwen3-8B recipes on a model of that shape."""

import gc
import json
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from gpu_timing import timed
from random_models import MODELS, SMALL, qwen3
from safetensors.torch import load_file
from scripted_traces import paced

from simgym.core.files import write_atomically
from simgym.core.trace_file import write_traces
from simgym.data import load_corpus
from simgym.llm.decoder import Decoder
from simgym.llm.weights import load_llm
from simgym.runtime.settings import read_toml
from simgym.training.llm.grpo import train_grpo
from simgym.training.llm.settings import GRPOSettings, SFTSettings
from simgym.training.llm.sft import train_sft

RECIPES = Path(__file__).parents[1] / "training"
_SENTENCES, _WORDS = 64, 30
_TOLERANCE = 0.05
"""Of the logits' range. Rounding in bf16 stays well below it, and a wrong position or mask goes well above."""


def training_rows(device: str, small: bool) -> Iterator[dict[str, Any]]:
    """A row for each step. One that fails is a row too, so that the others are still seen."""
    with TemporaryDirectory(prefix="simgym-") as temporary, redirect_stdout(sys.stderr):
        folder = Path(temporary)
        qwen3(folder / "qwen3", small, device)
        MODELS["bertscore"].build(folder / "encoder", SMALL)
        MODELS["comet"].build(folder / "comet", SMALL if small else MODELS["comet"].size)
        _write_corpus(folder / "corpus.jsonl", 1 if small else _WORDS)
        common = {"model": str(folder / "qwen3"), "data": str(folder / "corpus.jsonl"), "lang": "de", "cache": False}
        common |= {"device": device.partition(":")[0], "steps": 1 if small else 3, "validation_most": 2}
        # QLoRA needs CUDA.
        common |= {} if device.startswith("cuda") else {"precision": "fp32"}
        works: dict[str, Callable[[], dict[str, Any]]] = {
            "decoding": lambda: _decoding(folder / "qwen3", device),
            "sft-paper.toml": lambda: _sft(folder, common),
            "grpo-qwen3-8b.toml": lambda: _grpo(folder, common, small),
        }
        for name, work in works.items():
            gc.collect()
            torch.cuda.empty_cache()
            try:
                row, _, peak_mb = timed(work, device)
            except Exception as error:
                traceback.print_exc()
                row, peak_mb = {"ok": False, "error": f"{type(error).__name__}: {error}"}, None
            row = {"step": name, "peak_mb": peak_mb, **row}
            print_training([row])  # At once, as the next may take minutes.
            yield row


def print_training(rows: Sequence[dict[str, Any]]) -> None:
    for row in rows:
        shown = {key: value for key, value in row.items() if key not in ("step", "ok") and value is not None}
        figures = ", ".join(
            f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}" for key, value in shown.items()
        )
        print(f"{row['step']}: {figures}: {'ok' if row['ok'] else 'FAILED'}")


def _write_corpus(path: Path, least_words: int) -> None:
    """The sample's sentences, joined until they are as long as the long ones of a talk."""
    sentences, lines = cycle(load_corpus("sample:train", lang="de")), []
    for _ in range(_SENTENCES):
        joined = [next(sentences)]
        while sum(len(one.words) for one in joined) < least_words:
            joined.append(next(sentences))
        texts = {
            "source": " ".join(one.source for one in joined),
            "reference": " ".join(one.reference for one in joined),
        }
        lines.append(json.dumps(texts) + "\n")
    write_atomically(path, "".join(lines))


def _decoding(model_folder: Path, device: str) -> dict[str, Any]:
    """Rows of unequal lengths that grow and share their start, against the plain forward pass of each."""
    model, rng = load_llm(str(model_folder), device=device).model, np.random.default_rng(0)
    decoder, start = Decoder(model, 4), rng.integers(3, 1000, 60).tolist()
    rows, worst = [start[:length] for length in (60, 2, 60, 31)], 0.0
    for _ in range(3):
        rows = [row + rng.integers(3, 1000, more).tolist() for row, more in zip(rows, (1, 7, 30, 2), strict=True)]
        for row, found in zip(rows, decoder.logits(decoder.place(rows), rows), strict=True):
            wanted = model(torch.tensor([row], device=device)).logits[0, -1].float()
            worst = max(worst, float((found - wanted).abs().max() / (wanted.max() - wanted.min())))
    return {"ok": worst <= _TOLERANCE, "difference": worst, "tolerance": _TOLERANCE}


def _sft(folder: Path, common: dict[str, Any]) -> dict[str, Any]:
    own = {"aligner": f"simalign:model={folder / 'encoder'},layer=1", "warmup_steps": 0}
    settings = SFTSettings(**read_toml(RECIPES / "sft-paper.toml") | common | own)
    result = train_sft(settings, folder / "sft")
    first, last = (result["validations"][at]["loss"] for at in (0, -1))
    figures = {"precision": settings.precision, "seconds_a_step": result["seconds_a_step"]}
    return {"ok": _learned(folder / "sft"), **figures, "loss_before": first, "loss_after": last}


def _grpo(folder: Path, common: dict[str, Any], small: bool) -> dict[str, Any]:
    """A random model would babble up to the output cap, so it first learns to take turns as wait-3 does."""
    sentences = load_corpus(common["data"], lang="de")
    write_traces(folder / "traces.jsonl", [paced(one.source, one.reference, one.reference, 3) for one in sentences])
    lesson = {"data": (), "traces": str(folder / "traces.jsonl"), "steps": 1 if small else 24, "warmup_steps": 0}
    train_sft(SFTSettings(**common | lesson), folder / "start")
    gc.collect()
    if common["device"] == "cuda":
        torch.cuda.reset_peak_memory_stats()
    own: dict[str, Any] = {"model": str(folder / "start"), "warmup_steps": 0}
    own |= {"quality": f"comet:model={folder / 'comet'}"}
    own |= {"sentences_per_step": 1, "rollouts_per_sentence": 4} if small else {"steps": 2}
    settings = GRPOSettings(**read_toml(RECIPES / "grpo-qwen3-8b.toml") | common | own)
    seconds = train_grpo(settings, folder / "grpo")["seconds_a_step"]
    logged = json.loads(next(folder.glob("grpo/checkpoints/*/trainer_state.json")).read_bytes())["log_history"]
    figures = {"precision": settings.precision, "seconds_a_step": seconds, "rollouts": settings.rollouts}
    figures["tokens_a_rollout"] = logged[-1]["num_tokens"] / (settings.steps * settings.rollouts)
    return {"ok": _learned(folder / "grpo"), **figures, "rollouts_a_second": settings.rollouts / seconds}


def _learned(run: Path) -> bool:
    """Whether the gradient reached every layer: LoRA's B starts at zero."""
    weights = load_file(next(run.glob("checkpoints/*/adapter_model.safetensors")))
    return all(tensor.any() and tensor.isfinite().all() for name, tensor in weights.items() if "lora_B" in name)
