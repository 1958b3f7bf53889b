"""Holds a COMET model, in unbabel-comet's venv, for `simgym/runtime/answering.py`."""

from __future__ import annotations

import hashlib
import runpy
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import patch


def start(checkpoint: str, device: str, batch_size: str) -> tuple[dict[str, Any], Callable[..., Any] | None]:
    try:
        model = load(Path(checkpoint))
    except ValueError as error:  # It says what is wrong with the checkpoint, and needs no place in the code.
        return {"error": str(error)}, None
    return describe(model), partial(score, model, device=device, batch_size=int(batch_size))


def load(path: Path) -> Any:
    """The library's own loader, but it executes no pickled code and leaves no weight at its random start."""
    from comet import load_from_checkpoint

    reader = runpy.run_path(str(Path(__file__).with_name("unpickle.py")))
    checkpoint = reader["read_checkpoint"](path)
    # An older version would have Lightning upgrade the training state, which the reader has left behind.
    checkpoint["pytorch-lightning_version"] = version("pytorch-lightning")
    saved = set(checkpoint["state_dict"])
    with patch("torch.load", return_value=checkpoint):
        model = load_from_checkpoint(str(path))
    if missing := [key for key in model.state_dict() if key not in saved and not reader["is_spare"](key)]:
        raise ValueError(f"its checkpoint lacks {len(missing)} weights, such as {missing[0]}")
    return model


def describe(model: Any) -> dict[str, Any]:
    # The saved config names the version of transformers, on which scores may depend as well.
    encoder = model.encoder.model.config.to_json_string() + model.encoder.tokenizer.backend_tokenizer.to_str()
    return {
        "library": version("unbabel-comet"),
        "encoder": hashlib.sha256(encoder.encode()).hexdigest()[:12],
        "requires_reference": model.requires_references(),
        "takes_reference": model.requires_references() or "ref" in model.hparams.get("input_segments", ()),
    }


def score(model: Any, samples: list[dict[str, str]], device: str, batch_size: int) -> dict[str, Any]:
    import torch

    kind, _, number = device.partition(":")
    place = {"gpus": 0} if kind == "cpu" else {"gpus": 1, "accelerator": kind, "devices": [int(number or 0)]}
    # Where there is an Apple GPU the library names a way to start loader processes, which torch refuses for none.
    loaders = int(torch.backends.mps.is_available())
    scores = model.predict(samples, batch_size=batch_size, progress_bar=False, num_workers=loaders, **place).scores
    return {"scores": scores, **_too_long(model, samples)}


def _too_long(model: Any, samples: list[dict[str, str]]) -> dict[str, Any]:
    encoder, joined = model.encoder, model.hparams.get("input_segments")
    limit = encoder.max_positions if joined else encoder.max_positions - 2
    cut = []
    for sample in samples:
        texts = [text for key, text in sample.items() if not joined or key in joined]
        lengths = [len(row) for row in encoder.tokenizer(texts, verbose=False)["input_ids"]]
        if (sum(lengths) if joined else max(lengths)) > limit:
            cut.append(texts[lengths.index(max(lengths))])
    return {"cut": cut, "limit": limit}
