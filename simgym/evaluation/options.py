"""The settings of an evaluation, and the checks of them that need no model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simgym.core.clock import Clock
from simgym.core.errors import SimgymError, unknown
from simgym.metrics import load_scorer
from simgym.metrics.scorers import SCORERS
from simgym.rewards import load_reward
from simgym.runtime.presets import load_preset
from simgym.runtime.specs import import_object, parse_spec


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field means what the option of `simgym eval` with that name means. A part may be a spec or an object."""

    lang: str
    source_lang: str = "en"
    preset: str | Path = "lite"
    translator: Any = None
    quality: Any = None
    """One scorer or several. Default: the preset's."""
    reward: Any = None
    clock: str | Clock = "causal"
    talks: bool = False
    actions: Any = None
    """Those allowed besides READ and WRITE, as in `drop,cut`. Default: all."""
    device: str = "auto"
    batch_size: int | None = None
    limit: int | None = None
    cache: bool = True
    overwrite: bool = False
    workers: int | None = None
    ray: str | None = None
    system: str | None = None
    """The name on a leaderboard. Runs that share it form one curve."""
    training_seed: int | None = None
    progress: bool = False
    """Draw a bar on standard error."""
    command: Sequence[str] = ()
    """The command line to record in `run.json`."""

    def __post_init__(self) -> None:
        if self.batch_size is not None and (not isinstance(self.batch_size, int) or self.batch_size < 1):
            raise SimgymError(f"The batch size must be a whole number from 1 up, not {self.batch_size!r}.")

    def labels(self) -> dict[str, Any]:
        """What the user has said of the run's place on a leaderboard."""
        given = {"system": self.system, "seed": self.training_seed}
        return {key: value for key, value in given.items() if value not in (None, "")}

    def chosen_translator(self, source_lang: str, lang: str) -> Any:
        preset = load_preset(self.preset)
        if self.translator is None:
            return preset.translator(source_lang, lang)
        return os.fspath(self.translator) if isinstance(self.translator, os.PathLike) else self.translator

    def chosen_scorers(self) -> list[Any]:
        listed = [self.quality] if isinstance(self.quality, str) or callable(self.quality) else self.quality
        chosen = list(listed or load_preset(self.preset).quality)
        return [scorer for at, scorer in enumerate(chosen) if scorer not in chosen[:at]]

    def check_scoring(self) -> None:
        """Find a mistyped scorer or reward before any scorer's model loads."""
        for spec in self.chosen_scorers():
            if isinstance(spec, str) and (name := parse_spec(spec)[0]).partition(":")[0] not in SCORERS.targets:
                if ":" not in name:
                    raise unknown("scorer", name, SCORERS.targets)
                import_object(name)
        if self.reward is not None:
            load_reward(self.reward, scorer=load_scorer("chrf", lang=self.lang, cache=False))


def name_of(part: Any) -> str:
    """A spec as it is; of an object, its signature, or else where it was defined."""
    if isinstance(part, str | os.PathLike):
        return os.fspath(part)
    if isinstance(signature := getattr(part, "signature", None), str):
        return signature
    named = part if hasattr(part, "__qualname__") else type(part)
    return f"{named.__module__}:{named.__qualname__}"
