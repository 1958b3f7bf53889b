"""The folder of a prefix-training run: the chosen model as transformers lays it out, and what resuming needs."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors import SafetensorError
from transformers.utils import logging

from simgym.core.errors import SimgymError
from simgym.core.files import write_atomically
from simgym.runtime.folders import writing_to
from simgym.training.checkpoint import CHECKPOINT, Comparison, TrainingFolder, side_by_side

PREFIX_FORMAT = 1
WEIGHTS = "model.safetensors"
_MODEL_FILES = (
    "config.json generation_config.json tokenizer.json tokenizer_config.json special_tokens_map.json added_tokens.json "
    "spiece.model source.spm target.spm vocab.json target_vocab.json pytorch_model.bin pytorch_model.bin.index.json "
    f"model.safetensors.index.json {WEIGHTS}"
).split()


class ModelFolder(TrainingFolder):
    kind, format = "prefix", PREFIX_FORMAT
    free_to_change: tuple[str, ...] = ("steps", "device", "precision", "validate_every")
    signed: tuple[str, ...] = ("data", "limit", "lang", "source_lang", "preset", "model")
    """The signature stands for these settings, so that corpora and the starting model may move."""

    def _compared(
        self, stored: Mapping[str, Any], settings: Mapping[str, Any], signature: Mapping[str, Any]
    ) -> Comparison:
        unsigned = {key: value for key, value in settings.items() if key not in self.signed}
        return side_by_side(stored["signature"], signature) + side_by_side(stored["settings"], unsigned)

    def files(self) -> list[Path]:
        return [*super().files(), *(path for name in _MODEL_FILES if (path := self.path / name).exists())]

    def load(self) -> tuple[dict[str, torch.Tensor], dict[str, Any]] | None:
        """None where the run starts afresh."""
        if self._overwrite:
            return None
        stored, has_model = super().load(), (self.path / WEIGHTS).exists()
        if stored is None and not has_model:
            return None
        if stored is None or (not has_model and stored[1].get("steps")):
            lacking = CHECKPOINT if has_model else WEIGHTS
            raise SimgymError(
                f"{self.path} has lost its {lacking}, so the run cannot resume. Choose another --out"
                + (f", with --model {self.path} to go on from that model." if has_model else ", or pass --overwrite.")
            )
        return stored if has_model else None  # Else it was stopped while its first model was being written.

    def store_model(self, model: Any, tokenizer: Any) -> None:
        """The weights are replaced last and in one step, so the folder loads at any time after the first call."""
        bars, logging._tqdm_active = logging.is_progress_bar_enabled(), False
        try:
            with writing_to(self.path), TemporaryDirectory() as staging:
                model.save_pretrained(staging)
                if not (self.path / WEIGHTS).exists():
                    tokenizer.save_pretrained(staging)
                    for path in Path(staging).iterdir():
                        if path.name != WEIGHTS:
                            write_atomically(self.path / path.name, path.read_bytes())
                write_atomically(self.path / WEIGHTS, (Path(staging) / WEIGHTS).read_bytes())
        except SafetensorError as error:
            raise SimgymError(f"Cannot write the model for {self.path}: {error}.") from None
        finally:
            logging._tqdm_active = bars

    def clear_scraps(self) -> None:
        """A process killed in mid-write leaves a scratch file as large as the checkpoint. Hold the lock for this."""
        with writing_to(self.path):
            for name in (CHECKPOINT, WEIGHTS):
                for path in self.path.glob(f".{name}.*.tmp"):
                    path.unlink()
