"""What the environment knows of agents: policies that write the text themselves, as in `simgym/SiMTText-v0`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from simgym.core.errors import SimgymError
from simgym.translators.base import State

AGENT = "agent"
"""Where a signature names the translator, that of an agent's run starts with this."""


def writes_text(policy: object) -> bool:
    """An agent sets `writes_text = True`, and gives a `Move` for each view in place of a bare action."""
    return bool(getattr(policy, "writes_text", False))


@dataclass(frozen=True)
class Stage:
    """The options of a run that concern an agent's own model."""

    model: str | None = None
    """As `--model` gave it."""
    preset: str = "lite"
    device: str = "auto"
    cache: bool = True


@dataclass(frozen=True)
class NoTranslator:
    """Stands in the translator's place while an agent plays."""

    signature: str = AGENT

    def next_words(self, states: Sequence[State]) -> NoReturn:
        raise SimgymError("A policy with `writes_text = True` has no translator to ask. Use `turns.views`.")

    complete = shorten = next_words


def prepare(agent: object, stage: Stage) -> NoTranslator:
    """Call the agent's `prepare(stage)`, if it has one. That loads its model, and returns the model's signature."""
    load = getattr(agent, "prepare", None)
    return NoTranslator(f"{AGENT}:{load(stage)}" if load else AGENT)
