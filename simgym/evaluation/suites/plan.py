"""What a suite does for each language pair: its steps and runs, with every `{name}` filled in."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simgym.core.errors import SimgymError, unknown
from simgym.evaluation.suites.file import Row, Suite
from simgym.evaluation.sweep import expand_all, folder_name
from simgym.runtime.specs import parse_spec

_NAME = re.compile(r"\{([\w-]+)\}")
_OWN = ("lang", "source_lang", "here", "made", "data")

Step = tuple[str, ...]
"""The words of a command, after `simgym`."""


@dataclass(frozen=True)
class Run:
    spec: str
    setting: str
    """What tells it from the row's other runs."""
    folder: Path


@dataclass(frozen=True)
class Sweep:
    """A row, for one language pair."""

    name: str
    folder: Path
    steps: tuple[Step, ...]
    runs: tuple[Run, ...]
    replay: str | None
    options: Mapping[str, Any]
    """Of an evaluation: those that may differ between rows."""


@dataclass(frozen=True)
class Plan:
    source_lang: str
    lang: str
    made: Path
    data: str
    preset: str | None
    model: str | None
    quality: tuple[str, ...]
    published: tuple[str, ...]
    steps: tuple[Step, ...]
    sweeps: tuple[Sweep, ...]

    @property
    def pair(self) -> str:
        return f"{self.source_lang}-{self.lang}"

    @property
    def all_steps(self) -> list[Step]:
        return [*self.steps, *(step for sweep in self.sweeps for step in sweep.steps)]

    def is_made(self, text: str) -> bool:
        """Whether `text` names something that a step has yet to make."""
        return str(self.made) in text


def plans_of(suite: Suite, out: Path) -> list[Plan]:
    if re.search("[,|=]", str(out)):
        raise SimgymError(f"{out} has a comma, = or | in it, which a policy's spec cannot hold. Choose another --out.")
    try:
        plans = [_plan(suite, pair, out) for pair in suite.contents.languages]
    except SimgymError as error:
        raise SimgymError(f"{suite.path}: {error}") from None
    if not (plans := [plan for plan in plans if plan.sweeps]):
        raise SimgymError(f"{suite.path}: no row is left to run for {', '.join(suite.contents.languages)}.")
    return plans


class _Names:
    def __init__(self, suite: Suite, pair: str, made: Path) -> None:
        if taken := [name for name in suite.contents.inputs if name in _OWN]:
            raise SimgymError(f"an input cannot be called '{taken[0]}', which every suite has.")
        source_lang, lang = pair.split("-")
        self._own = {"lang": lang, "source_lang": source_lang, "here": str(suite.path.parent), "made": str(made)}
        self._inputs = suite.contents.inputs
        self._own["data"] = self.fill(suite.contents.data)

    def with_inputs(self, text: str) -> str:
        return _NAME.sub(lambda found: self._inputs.get(found[1], found[0]), text)

    def fill(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            if found[1] in self._inputs:
                raise SimgymError(f"an input cannot hold another, as {found[0]} is.")
            if found[1] not in self._own:
                raise unknown("name in braces", found[1], [*self._own, *self._inputs])
            return self._own[found[1]]

        return _NAME.sub(value, self.with_inputs(text))

    def optional(self, text: str | None) -> str | None:
        return text and self.fill(text)

    def steps(self, commands: Sequence[str]) -> tuple[Step, ...]:
        """Words are split first, so a value with spaces stays one."""
        steps = []
        for command in commands:
            try:
                first, *words = map(self.fill, shlex.split(command))
            except ValueError as error:
                raise SimgymError(f"cannot read the step '{command}': {error}.") from None
            if first != "simgym" or words[:1] in ([], ["suite"]):
                raise SimgymError(f"a step is a simgym command other than `suite`, not '{command}'.")
            steps.append(tuple(words))
        return tuple(steps)


def _plan(suite: Suite, pair: str, out: Path) -> Plan:
    contents, made = suite.contents, out / pair / "made"
    names, sweeps = _Names(suite, pair, made), dict[Path, Sweep]()
    for row in suite.rows:
        if pair in (row.languages or (pair,)):
            sweep = _sweep(suite, row, names, out / pair / "runs")
            if other := sweeps.get(sweep.folder):
                raise SimgymError(f"the rows '{other.name}' and '{row.name}' of {pair} need names that differ more.")
            sweeps[sweep.folder] = sweep
    source_lang, lang = pair.split("-")
    return Plan(
        source_lang,
        lang,
        made,
        names.fill(contents.data),
        names.optional(contents.preset),
        names.optional(contents.model),
        tuple(map(names.fill, contents.quality)),
        tuple(map(names.fill, contents.published)),
        names.steps(contents.prepare),
        tuple(sweeps.values()),
    )


def _sweep(suite: Suite, row: Row, names: _Names, parent: Path) -> Sweep:
    def own(key: str) -> Any:
        return getattr(suite.contents, key) if getattr(row, key) is None else getattr(row, key)

    folder = parent / (re.sub(r"\W+", "-", row.name.casefold())[:60].strip("-") or "row")
    # A run's folder and setting do not depend on where the suite or its output lies.
    specs = expand_all([names.with_inputs(spec) for spec in row.policy])
    placeless = [re.sub(r"\{(made|here)\}/", "", spec) for spec in specs]
    runs = [
        Run(names.fill(spec), setting, folder / folder_name(short))
        for spec, short, setting in zip(specs, placeless, _settings(list(map(names.fill, placeless))), strict=True)
    ]
    options = {
        "translator": names.optional(own("model")),
        "actions": own("actions"),
        "clock": names.fill(own("clock") or "causal"),
        "talks": bool(own("talks")),
    }
    return Sweep(row.name, folder, names.steps(row.prepare), tuple(runs), names.optional(row.replay), options)


def _settings(specs: Sequence[str]) -> list[str]:
    """The parts of each spec that not all share. A seed is no setting: it gives a curve of its own."""
    parts = []
    for name, options in map(parse_spec, specs):
        policy = Path(re.sub(r"/seed-\d+/?$", "", name)).name
        parts.append([policy, *(f"{key}={value}" for key, value in options.items() if key != "seed")])
    return [",".join(part for part in own if not all(part in other for other in parts)) for own in parts]
