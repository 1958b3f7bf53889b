"""A trained policy: a small network over the environment's features, stored as safetensors."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from simgym.core.actions import Action
from simgym.core.errors import SimgymError
from simgym.core.files import write_atomically
from simgym.envs.features import DIVERGENCE, FEATURES, LM_DIVERGENCE
from simgym.envs.turns import ALL_ACTIONS, Turns

if TYPE_CHECKING:
    from simgym.translators.continuation import LanguageModel

POLICY_FORMAT = 1
POLICY_FILE = "policy.safetensors"
HASTE = "haste"
"""The input of a policy that covers a whole curve: from −1 to 1 over the prices of lag that it trained on."""
_OBSERVED = (*FEATURES, DIVERGENCE, LM_DIVERGENCE)


def weights_file(path: str | Path) -> Path:
    """The weights in a training run's folder, or `path` itself if it is a file."""
    file = Path(path) / POLICY_FILE if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise SimgymError(f"There is no policy at {file}. `simgym train ppo --out DIR` writes one.")
    return file


@dataclass(frozen=True, eq=False)
class Learned:
    """Takes the allowed action with the highest logit. Hidden layers use tanh."""

    layers: Sequence[tuple[np.ndarray, np.ndarray]]
    """Weights (outputs × inputs) and biases."""
    features: tuple[str, ...] = tuple(FEATURES)
    """The inputs by name, so that a stored policy survives new features."""
    actions: frozenset[Action] = ALL_ACTIONS
    """The actions that it was trained with."""
    haste: float = 0.0
    lags_s: tuple[float, ...] = ()
    """Its `lag_s` on held-back sentences, at even steps of haste from −1 to 1. Empty unless haste is an input."""
    lm: "LanguageModel | None" = None
    """The language model of the feature `lm_divergence`. `load` provides it."""

    @property
    def signature(self) -> str | None:
        """What a hash of the weights does not tell."""
        return self.lm.signature if self.lm else None

    def __call__(self, turns: Turns) -> list[Action]:
        if LM_DIVERGENCE in self.features and not self.lm:
            raise SimgymError(f"This policy reads {LM_DIVERGENCE}, and has no language model. Use Learned.load.")
        logits = self.logits(turns.observations(DIVERGENCE in self.features, self.lm))
        allowed = turns.masks().astype(bool) & [action in self.actions for action in Action]
        return [Action(best) for best in np.where(allowed, logits, -np.inf).argmax(axis=1)]

    def logits(self, observations: np.ndarray) -> np.ndarray:
        columns = {name: at for at, name in enumerate(_OBSERVED)} | {HASTE: -1}
        # In float64, so that the size of the batch cannot tip a close call.
        x = np.column_stack([observations, np.full(len(observations), self.haste)])
        x = x[:, [columns[name] for name in self.features]]
        for number, (weight, bias) in enumerate(self.layers):
            x = (np.tanh(x) if number else x) @ weight.T + bias
        return x

    def aiming_at(self, target_s: float) -> "Learned":
        """This policy at the haste that gave `target_s` of lag on the held-back sentences."""
        self._need_haste("target_s")
        # Noise can make a hastier policy measure a little slower.
        lags_s = np.minimum.accumulate(self.lags_s)[::-1]
        low, high = math.floor(lags_s[0] * 100) / 100, math.ceil(lags_s[-1] * 100) / 100
        if not low <= target_s <= high:
            raise SimgymError(
                f"This policy reaches lags from {low:.2f} to {high:.2f} s, and not target_s={target_s:g}."
            )
        return replace(self, haste=float(np.interp(target_s, lags_s, np.linspace(1, -1, len(lags_s)))))

    def at_haste(self, haste: float) -> "Learned":
        self._need_haste("haste")
        if not -1 <= haste <= 1:
            raise SimgymError(f"haste runs from -1 to 1, and cannot be {haste:g}.")
        return replace(self, haste=haste)

    def _need_haste(self, option: str) -> None:
        if HASTE not in self.features:
            raise SimgymError(
                f"This policy was trained at one price of lag, so it takes no {option}. "
                "Train with --set lag_weights=[LOW,HIGH] for a whole curve."
            )

    def save(self, folder: str | Path) -> None:
        tensors: dict[str, np.ndarray] = {}
        for number, (weight, bias) in enumerate(self.layers):
            tensors |= {f"{number}.weight": np.ascontiguousarray(weight), f"{number}.bias": bias}
        about = {
            "format": POLICY_FORMAT,
            "features": self.features,
            "actions": [action.name for action in sorted(self.actions)],
            "lags_s": self.lags_s,
        }
        write_atomically(Path(folder) / POLICY_FILE, save(tensors, {"simgym": json.dumps(about)}))

    @classmethod
    def load(
        cls, path: str | Path, target_s: float | None = None, haste: float | None = None, device: str = "auto"
    ) -> "Learned":
        """A policy that covers a curve takes either `target_s` or `haste`, and by default plays at haste 0.

        `device` is that of its language model, if it has one.
        """
        if target_s is not None and haste is not None:
            raise SimgymError("Give a policy either target_s or haste, not both.")
        policy = cls._read(weights_file(path))
        if target_s is not None:
            policy = policy.aiming_at(target_s)
        if haste is not None:
            policy = policy.at_haste(haste)
        if LM_DIVERGENCE not in policy.features:
            return policy
        from simgym.translators.continuation import LanguageModel

        return replace(policy, lm=LanguageModel(device=device))

    @classmethod
    def _read(cls, file: Path) -> "Learned":
        try:
            with safe_open(file, "numpy") as stored:
                about = json.loads((stored.metadata() or {})["simgym"])
                if about["format"] != POLICY_FORMAT or not set(about["features"]) <= {*_OBSERVED, HASTE}:
                    raise SimgymError(f"{file} was written by a newer simgym. Upgrade to open it.")
                layers = [
                    (stored.get_tensor(f"{number}.weight"), stored.get_tensor(f"{number}.bias"))
                    for number in range(len(stored.keys()) // 2)
                ]
            actions, lags_s = frozenset(map(Action.of, about["actions"])), tuple(map(float, about.get("lags_s", ())))
            policy = cls(layers, tuple(about["features"]), actions, lags_s=lags_s)
            logits = policy.logits(np.ones((1, len(_OBSERVED))))
            if logits.shape != (1, len(Action)) or not np.isfinite(logits).all():
                raise ValueError("its network does not give six finite numbers")
            if HASTE in policy.features and not (len(lags_s) > 1 and np.isfinite(lags_s).all()):
                raise ValueError("it lacks the lags that it reached")
        except SimgymError:
            raise
        except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
            raise SimgymError(f"{file} is damaged, or is not a simgym policy: {error}.") from None
        return policy
