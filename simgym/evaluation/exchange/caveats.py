"""What an import could not carry over, kept in `run.json` so that every later report of the run says it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simgym.core.errors import SimgymError
from simgym.data.decoding import read_lines
from simgym.evaluation.rescoring import StoredRun


@dataclass(frozen=True)
class Caveats:
    notes: tuple[str, ...] = ()
    waits: bool = False
    """Some commits follow the last source word. Traces hold that wait as computation time, and without it are early."""

    @classmethod
    def of(cls, run: StoredRun) -> "Caveats":
        if "translator" not in run.signature:
            return cls()
        stored = json.loads("\n".join(read_lines(run.origin, ())))
        notes = stored.get("notes")
        return cls(tuple(map(str, notes)) if isinstance(notes, list) else (), stored.get("waits") is True)

    def qualify(self, report: dict[str, Any]) -> None:
        report["notes"] += self.notes
        if self.waits:
            report["seconds"] = None

    def refuse_dropping_waits(self, path: Path) -> None:
        if self.waits:
            raise SimgymError(
                f"{path} was imported from a log with commits after the source's end. Without computation time they "
                "would come too early. Use the log itself."
            )
