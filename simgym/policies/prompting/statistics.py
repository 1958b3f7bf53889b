"""Each action's quality and lag on a development set, as `simgym prompt statistics` writes them."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from simgym.core.actions import Action
from simgym.core.errors import SimgymError
from simgym.core.files import write_atomically
from simgym.core.limits import SETTINGS_BYTES, read_bounded
from simgym.core.text import language
from simgym.runtime.settings import Settings, validate

EXTRA_ACTIONS = tuple(action for action in Action if action not in (Action.READ, Action.WRITE))


class Figures(Settings):
    bleu: Annotated[float, Field(ge=0, le=100)]
    al_sec: float
    uses: int | None = None
    """How often the action was taken. With none, the figures say nothing about it."""


class Statistics(Settings):
    format: Literal[1] = 1
    source_lang: str = "en"
    lang: str
    actions: Annotated[dict[str, Figures], Field(min_length=1)]
    baseline: Figures | None = None
    """With READ and WRITE alone. No prompt shows it."""
    signature: dict[str, str] = Field(default_factory=dict)
    """Of the runs that were measured."""

    @field_validator("source_lang", "lang")
    @classmethod
    def _plain_code(cls, code: str) -> str:
        return language(code)

    @field_validator("actions")
    @classmethod
    def _full_names(cls, given: dict[str, Figures]) -> dict[str, Figures]:
        named = {Action.of(name).name: figures for name, figures in given.items()}
        if len(named) < len(given):
            raise ValueError("an action is given twice")
        return named

    @classmethod
    def read(cls, path: str | Path) -> "Statistics":
        data = read_bounded(Path(path).expanduser(), SETTINGS_BYTES)
        try:
            values = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise SimgymError(f"{path}: not valid JSON: {error}. `simgym prompt statistics` writes one.") from None
        return validate(cls, values, path)

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(indent=2, exclude_none=True) + "\n")

    def of(self, actions: Collection[Action]) -> dict[Action, tuple[float, float]]:
        """BLEU and AL of those `actions` that it has."""
        return {Action[name]: (one.bleu, one.al_sec) for name, one in self.actions.items() if Action[name] in actions}
