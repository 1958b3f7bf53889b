"""The folder of a training run: its settings, its latest checkpoint and its chosen policy."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from simgym.core.errors import SimgymError
from simgym.core.files import write_atomically
from simgym.policies.learned import POLICY_FILE
from simgym.runtime.folders import writing_to
from simgym.training.ppo_settings import PPOSettings

TRAINING_FORMAT = 1
RUN, RECIPE, CHECKPOINT, RESULT = "run.json", "settings.toml", "checkpoint.safetensors", "result.json"

Comparison = list[tuple[str, Any, Any]]
"""Keys, each with its stored value and its new one."""


class TrainingFolder:
    kind, format = "ppo", TRAINING_FORMAT
    free_to_change: tuple[str, ...] = ("steps", "cache", "device", "validate_every", "causal")
    """No difference in these makes another run. `causal` follows from other keys."""

    def __init__(self, path: str | Path, overwrite: bool = False) -> None:
        self.path, self._overwrite = Path(path).expanduser(), overwrite

    def check(self, settings: Mapping[str, Any], signature: Mapping[str, Any]) -> None:
        """Refuse a folder that holds anything but this run, as far as `signature` is known."""
        present = [path.name for path in self.files() if path.parent == self.path]
        if self._overwrite or not present:
            return
        remedy = "Choose another --out, or pass --overwrite to replace it."
        try:
            stored = json.loads((self.path / RUN).read_bytes())
            if (stored["kind"], stored["format"]) != (self.kind, self.format):
                raise ValueError
            compared = self._compared(stored, settings, signature)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            cause = f"holds a {present[0]} of no known `simgym train {self.kind}` run"
            raise SimgymError(f"{self.path} {cause}. {remedy}") from None
        for key, old, new in compared:
            if old != new and key not in self.free_to_change:
                raise SimgymError(f"{self.path} holds a different run: its {key} is {old}, not {new}. {remedy}")

    def _compared(
        self, stored: Mapping[str, Any], settings: Mapping[str, Any], signature: Mapping[str, Any]
    ) -> Comparison:
        # A run from before a setting existed had its default.
        then = PPOSettings().model_dump(mode="json") | stored["settings"]
        compared = side_by_side(then, settings) + side_by_side(stored["signature"], signature)
        # A run that stopped before it had learned anything stands in no other's way.
        return compared if any((self.path / name).exists() for name in (CHECKPOINT, POLICY_FILE)) else []

    def begin(self, settings: Mapping[str, Any], signature: Mapping[str, Any], about: Mapping[str, Any]) -> None:
        with writing_to(self.path):
            self.clear_stale()
        run = {"kind": self.kind, "format": self.format, "settings": settings, "signature": signature, **about}
        self.write_json(RUN, run)
        write_atomically(self.path / RECIPE, tomli_w.dumps({k: v for k, v in settings.items() if v is not None}))

    def files(self) -> list[Path]:
        """What a run has written here, each file after those that it depends on."""
        logs = sorted(self.path.glob("tensorboard/events.out.tfevents.*"))
        named = [self.path / name for name in (RUN, RECIPE, CHECKPOINT, POLICY_FILE, RESULT)]
        return [path for path in [*logs, *named] if path.exists()]

    def clear_stale(self) -> None:
        """Call before run.json changes, so that a crash cannot leave old weights under new settings."""
        for path in reversed(self.files()) if self._overwrite else [self.path / RESULT]:
            path.unlink(missing_ok=True)

    def result(self) -> dict[str, Any]:
        return json.loads((self.path / RESULT).read_bytes())

    def write_json(self, name: str, value: Mapping[str, Any]) -> None:
        write_atomically(self.path / name, json.dumps(value, indent=2) + "\n")

    def save(self, tensors: Mapping[str, torch.Tensor], progress: Mapping[str, Any]) -> None:
        """One file holds all that resuming needs, so it is either the old state or the new one."""
        copies = {name: tensor.detach().clone().contiguous() for name, tensor in tensors.items()}
        write_atomically(self.path / CHECKPOINT, save(copies, {"progress": json.dumps(progress)}))

    def load(self) -> tuple[dict[str, torch.Tensor], dict[str, Any]] | None:
        file = self.path / CHECKPOINT
        if not file.exists():
            if (self.path / POLICY_FILE).exists():
                raise SimgymError(f"{self.path} holds a policy but no checkpoint to resume. Choose another --out.")
            return None
        try:
            with safe_open(file, "pt") as stored:
                names = stored.keys()
                return {name: stored.get_tensor(name) for name in names}, json.loads(stored.metadata()["progress"])
        except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
            raise SimgymError(f"{file} is damaged: {error}. Pass --overwrite to train anew.") from None


def side_by_side(stored: Mapping[str, Any], new: Mapping[str, Any]) -> Comparison:
    return [(key, stored.get(key), value) for key, value in new.items()]


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> dict[str, torch.Tensor]:
    state = optimiser.state_dict()["state"]
    return {f"{number}.{name}": tensor for number, tensors in state.items() for name, tensor in tensors.items()}


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Mapping[str, torch.Tensor]) -> None:
    state: dict[int, dict[str, torch.Tensor]] = {}
    for key, tensor in tensors.items():
        number, _, name = key.partition(".")
        state.setdefault(int(number), {})[name] = tensor
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
