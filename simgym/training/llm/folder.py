"""The folder of an SFT or GRPO run: the chosen adapter with its card, and the trainer's checkpoints."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile, ZipFile

from safetensors import SafetensorError, safe_open

from simgym.core.errors import SimgymError, cause_of
from simgym.core.files import write_atomically
from simgym.policies.tuned import ADAPTER, ADAPTER_CONFIG, CARD, Card
from simgym.runtime.folders import writing_to
from simgym.training.prefix.folder import ModelFolder

LLM_FORMAT = 1
CHECKPOINTS = "checkpoints"
_HISTORY = "history.json"
"""Written last into a checkpoint, so one that lacks it was cut short."""
_READERS: Mapping[str, Any] = {
    ADAPTER: lambda path: safe_open(path, "pt"),
    "optimizer.pt": lambda path: ZipFile(path).close(),
    "scheduler.pt": lambda path: ZipFile(path).close(),
    "trainer_state.json": lambda path: json.loads(path.read_bytes()),
    _HISTORY: lambda path: json.loads(path.read_bytes()),
}
"""What resuming needs. Without one of these, the trainer would start that part afresh and say nothing."""


class AdapterFolder(ModelFolder):
    format = LLM_FORMAT
    free_to_change = (*ModelFolder.free_to_change, "epochs", "cache", "activation_checkpointing")
    signed = (*ModelFolder.signed, "traces", "aligner", "prompt", "quality", "reward")

    def __init__(self, kind: str, path: str | Path, overwrite: bool = False) -> None:
        super().__init__(path, overwrite)
        self.kind = kind

    def files(self) -> list[Path]:
        own = (self.path / name for name in (CARD, ADAPTER_CONFIG, ADAPTER))
        return [*super().files(), *(path for path in own if path.exists())]

    def check(self, settings: Mapping[str, Any], signature: Mapping[str, str]) -> None:
        # --overwrite is for runs. It must not delete a model that happens to lie here.
        if (self.path / "config.json").exists():
            raise SimgymError(f"{self.path} holds a whole model. Choose another --out.")
        super().check(settings, signature)
        # A run makes that folder before it stores an adapter. Starting afresh would replace a trained one.
        if not self._overwrite and (self.path / ADAPTER).exists() and not (self.path / CHECKPOINTS).is_dir():
            raise self._cannot_resume()

    def clear_stale(self) -> None:
        for checkpoint in self._checkpoints():
            if self._overwrite or not (checkpoint / _HISTORY).exists():
                (checkpoint / _HISTORY).unlink(missing_ok=True)
                shutil.rmtree(checkpoint)
        super().clear_stale()

    def latest(self) -> tuple[Path, dict[str, Any]] | None:
        """The checkpoint to resume from, and its history. None where the run starts afresh."""
        if self._overwrite:
            return None
        whole = [path for path in self._checkpoints() if (path / _HISTORY).exists()]
        if not whole:
            if (self.path / "result.json").exists():
                raise self._cannot_resume()
            return None
        if not (self.path / ADAPTER).exists():
            raise SimgymError(f"{self.path} has lost its {ADAPTER}. Restore it, or pass --overwrite to train anew.")
        found = {}
        for name, read in _READERS.items():
            try:
                found[name] = read(whole[-1] / name)
            except (OSError, ValueError, BadZipFile, SafetensorError) as error:
                raise SimgymError(f"{whole[-1] / name} is damaged: {error}. Pass --overwrite to train anew.") from None
        return whole[-1], found[_HISTORY]

    @contextmanager
    def saving(self) -> Iterator[None]:
        """On a full disk, torch, safetensors and tokenizers each raise an error of their own."""
        try:
            yield
        except SimgymError:
            raise
        except Exception as error:
            cause = cause_of(error)
            raise SimgymError(
                f"Cannot write the run to {self.path}: {cause}. If the disk is full, make room. "
                "The same command resumes from the last checkpoint."
            ) from error

    def seal(self, step: int, history: Mapping[str, Any]) -> None:
        """Mark the trainer's checkpoint as whole, and remove the older ones."""
        newest = f"{CHECKPOINTS}/checkpoint-{step}"
        with self.saving():
            # Else a power cut could leave a sealed checkpoint with empty files, and no older one.
            for name in _READERS.keys() - {_HISTORY}:
                with (self.path / newest / name).open("rb+") as file:
                    os.fsync(file.fileno())
        self.write_json(f"{newest}/{_HISTORY}", history)
        with writing_to(self.path):
            for checkpoint in self._checkpoints()[:-1]:
                (checkpoint / _HISTORY).unlink(missing_ok=True)
                shutil.rmtree(checkpoint)

    def store_adapter(self, model: Any, card: Card) -> None:
        """The weights are replaced last and in one step."""
        with self.saving(), TemporaryDirectory() as staging:
            model.save_pretrained(staging, selected_adapters=["default"], save_embedding_layers=False)
            self.write_json(CARD, card.model_dump())
            for name in (ADAPTER_CONFIG, ADAPTER):
                write_atomically(self.path / name, Path(staging, name).read_bytes())

    def _cannot_resume(self) -> SimgymError:
        return SimgymError(f"{self.path} holds a policy but no checkpoint to resume. Choose another --out.")

    def _checkpoints(self) -> list[Path]:
        """Oldest first."""
        found = [path for path in self.path.glob(f"{CHECKPOINTS}/checkpoint-*") if path.name[11:].isdecimal()]
        return sorted(found, key=lambda path: int(path.name[11:]))
