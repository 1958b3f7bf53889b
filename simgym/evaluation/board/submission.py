"""Run folders as they were handed in. All that they hold is a claim, and no name in them is ever looked up or run."""

import hashlib
import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, StrictBool

from simgym.core.errors import SimgymError
from simgym.core.limits import read_bounded
from simgym.core.text import language
from simgym.evaluation.run_folder import JOURNAL, RUN, RUN_FORMAT, SCORES, TRACES
from simgym.runtime.settings import Settings, read_toml, validate

LABELS = "entry.toml"
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FOLDERS = re.compile(r"(?<==)(?:~|[A-Za-z]:)?[/\\][^,(]*(?=[/\\])")
_log = logging.getLogger("simgym")

Kind = Literal["unreadable", "scores", "sentences", "clock", "moves", "corpus", "text", "signature"]


class Refused(Exception):
    """A fault of one entry. The board goes on without it."""

    def __init__(self, kind: Kind, reason: str) -> None:
        super().__init__(reason)
        self.kind, self.reason = kind, printable(reason, 600)


class Labels(Settings):
    """`entry.toml`, or the `entry` of `run.json`: the run's place on a board, where the default is not wanted."""

    system: str | None = Field(default=None, pattern=r"\S")
    setting: str | None = None
    seed: int | str | None = None
    rewarded_with: list[str] | None = None


def _known_languages(pair: str) -> str:
    return "-".join(map(language, pair.split("-")))


class Signature(BaseModel):
    env: str
    actions: str
    policy: str
    translator: str
    languages: Annotated[str, Field(pattern=r"^[a-z]{2,3}-[a-z]{2,3}$"), AfterValidator(_known_languages)]
    data: str
    clock: str
    version: str
    causal: StrictBool


class Training(BaseModel):
    name: str | None = None
    seed: int | None = None
    rewarded_with: list[str] = []
    data: str | None = None


class _Played(BaseModel):
    data: str
    sentences: int = Field(ge=1)


class _Run(BaseModel):
    signature: Signature
    settings: _Played
    training: Training = Training()
    entry: Labels = Labels()
    notes: list[str] = []


@dataclass(frozen=True)
class Found:
    path: Path
    root: Path
    """The folder that the builder named: this one, or one above it."""

    @property
    def name(self) -> str:
        return printable((Path(self.root.resolve().name) / self.path.relative_to(self.root)).as_posix())


@dataclass(frozen=True)
class Submission:
    found: Found
    signature: Signature
    corpus: str
    sentences: int
    training: Training
    labels: Labels
    notes: Sequence[str]
    """What an import had to approximate."""
    scores: dict[str, Any]

    @property
    def languages(self) -> tuple[str, str]:
        source_lang, _, lang = self.signature.languages.partition("-")
        return source_lang, lang

    @property
    def rewarded_with(self) -> set[str]:
        return {*self.training.rewarded_with, *(self.labels.rewarded_with or ())}


def printable(text: str, most: int = 200) -> str:
    """`text` on one line, without the control characters that a terminal would obey."""
    text = _UNPRINTABLE.sub(" ", text).strip()
    return text if len(text) <= most else text[: most - 1] + "…"


def without_folders(spec: str) -> str:
    """The folders above a file in an option are private. A short hash of them keeps two such options apart."""
    return _FOLDERS.sub(lambda found: "…" + hashlib.sha256(ascii(found[0]).encode()).hexdigest()[:4], spec)


def unquoted(message: str) -> str:
    """A board may be published where its corpus may not, and other parts of simgym quote the text that they reject."""
    return re.sub(r"'.*'", "'…'", message, flags=re.DOTALL)


def find_runs(paths: Sequence[str | Path]) -> list[Found]:
    """The run folders at or under `paths`, each once. Folders of training runs are passed over."""
    if not paths:
        raise SimgymError("A leaderboard needs at least one run folder.")
    found: dict[Path, Found] = {}
    for path in paths:
        root = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
        if not os.path.lexists(root):
            raise SimgymError(f"There is no folder {root}.")
        if not (runs := list(_runs_under(root))):
            raise SimgymError(
                f"{root} is not a run folder, and holds none. `simgym eval --out` and `simgym sweep --out` write them, "
                "and `simgym import` makes one of another tool's log."
            )
        for run in runs:
            found.setdefault(run.resolve(), Found(run, root))
    return list(found.values())


def read_submission(found: Found) -> Submission:
    run = _read_json(found.path, RUN)
    if (run.get("kind"), run.get("format")) != ("eval", RUN_FORMAT):
        raise Refused("unreadable", f"{RUN} is not that of an evaluation in a format that this release knows.")
    if os.path.lexists(found.path / JOURNAL) or not os.path.lexists(found.path / SCORES):
        raise Refused("sentences", "The run has not finished. The same `simgym eval` command resumes it.")
    try:
        stated = validate(_Run, run, RUN)
        labels = stated.entry.model_copy(update=_stated_labels(found))
    except SimgymError as error:
        raise Refused("unreadable", str(error)) from None
    corpus, scores = (stated.settings.data, stated.settings.sentences), _read_json(found.path, SCORES)
    return Submission(found, stated.signature, *corpus, stated.training, labels, stated.notes, scores)


def read_file(folder: Path, name: str) -> bytes:
    # A pipe or a device would never end.
    if not os.path.isfile(folder / name):  # noqa: PTH113 (Path.is_file can raise)
        raise Refused("unreadable", f"There is no file {name}.")
    try:
        return read_bounded(folder / name)
    except SimgymError as error:
        raise Refused("unreadable", str(error).replace(str(folder / name), name)) from None


def _read_json(folder: Path, name: str) -> dict[str, Any]:
    try:
        value = json.loads(read_file(folder, name))
    except (ValueError, RecursionError):
        raise Refused("unreadable", f"{name} is not valid JSON.") from None
    if not isinstance(value, dict):
        raise Refused("unreadable", f"{name} is not a JSON object.")
    return value


def _runs_under(root: Path) -> Iterator[Path]:
    for folder, inner, files in os.walk(root, followlinks=True):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        if TRACES in files or JOURNAL in files or (RUN in files and not _is_of_another_kind(Path(folder))):
            inner.clear()
            yield Path(folder)
        elif Path(folder) != root and Path(folder).is_symlink():
            # A link that came with an entry could lead to all of the builder's files.
            inner.clear()
            _log.warning("simgym: warning: %s is a link, and is searched only if you name it.", printable(folder))


def _is_of_another_kind(folder: Path) -> bool:
    try:
        return _read_json(folder, RUN).get("kind", "eval") != "eval"
    except Refused:
        return False


def _stated_labels(found: Found) -> dict[str, Any]:
    """From the folder that holds the one named down to the run's own, each `entry.toml` over the one before."""
    inside = found.path.relative_to(found.root)
    folders = [found.root / part for part in (*reversed(inside.parents), inside)]
    stated: dict[str, Any] = {}
    for folder in [found.root.resolve().parent, *folders]:
        if (file := folder / LABELS).is_file():
            try:
                stated |= validate(Labels, read_toml(file), file).model_dump(exclude_none=True)
            except SimgymError as error:
                raise SimgymError(str(error).replace(str(file), LABELS)) from None
    return stated
