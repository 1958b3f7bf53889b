"""The folder of an SFT or GRPO run: the chosen adapter with its card, and the trainer's checkpoints."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from simgym.core.errors import SimgymError
from simgym.core.files import write_atomically
from simgym.policies.tuned import ADAPTER, ADAPTER_CONFIG, CARD, Card
from simgym.runtime.folders import writing_to
from simgym.training.prefix.folder import ModelFolder

LLM_FORMAT = 1
CHECKPOINTS = "checkpoints"
_HISTORY = "history.json"
"""Written last into a checkpoint, so one that lacks it was cut short."""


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
                raise SimgymError(f"{self.path} holds a policy but no checkpoint to resume. Choose another --out.")
            return None
        try:
            return whole[-1], json.loads((whole[-1] / _HISTORY).read_bytes())
        except (OSError, ValueError) as error:
            raise SimgymError(f"{whole[-1]} is damaged: {error}. Pass --overwrite to train anew.") from None

    def seal(self, step: int, history: Mapping[str, Any]) -> None:
        """Mark the trainer's checkpoint as whole, and remove the older ones."""
        self.write_json(f"{CHECKPOINTS}/checkpoint-{step}/{_HISTORY}", history)
        with writing_to(self.path):
            for checkpoint in self._checkpoints()[:-1]:
                (checkpoint / _HISTORY).unlink(missing_ok=True)
                shutil.rmtree(checkpoint)

    def store_adapter(self, model: Any, card: Card) -> None:
        """The weights are replaced last and in one step."""
        with writing_to(self.path), TemporaryDirectory() as staging:
            model.save_pretrained(staging, selected_adapters=["default"], save_embedding_layers=False)
            self.write_json(CARD, card.model_dump())
            for name in (ADAPTER_CONFIG, ADAPTER):
                write_atomically(self.path / name, Path(staging, name).read_bytes())

    def _checkpoints(self) -> list[Path]:
        """Oldest first."""
        found = [path for path in self.path.glob(f"{CHECKPOINTS}/checkpoint-*") if path.name[11:].isdecimal()]
        return sorted(found, key=lambda path: int(path.name[11:]))
