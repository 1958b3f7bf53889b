"""Every reply so far, good or bad, in a file that only grows. A run resumes from it."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from simgym.core.errors import SimgymError
from simgym.core.limits import read_bounded
from simgym.data.references.replies import Reply
from simgym.runtime.folders import writing_to

_LINE = TypeAdapter(tuple[str, str, Reply])


class Ledger:
    """A line is `[request id, receipt, [text, fault, model]]`. The receipt keeps a reply from counting twice."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.accepted: dict[str, Reply] = {}
        self._rejected: dict[str, dict[str, Reply]] = {}
        # A last line without its end was cut off by a crash.
        *lines, _ = (read_bounded(path) if path.exists() else b"").split(b"\n")
        self._size = sum(len(line) + 1 for line in lines)
        for number, line in enumerate(lines, start=1):
            try:
                if line.strip():
                    self._note(*_LINE.validate_json(line))
            except ValidationError:
                raise SimgymError(f"{path}, line {number}: it is damaged. Delete that line to go on.") from None

    def faults(self, request: str) -> list[str]:
        """Those of each rejected reply."""
        return sorted(reply.fault for reply in self._rejected.get(request, {}).values())

    def add(self, entries: Iterable[tuple[str, str, Reply]]) -> None:
        """Of a request's good replies, the first stays."""
        lines = []
        for request, receipt, reply in entries:
            if request not in self.accepted and (not reply.fault or receipt not in self._rejected.get(request, ())):
                whole = Reply(*(part.encode(errors="replace").decode() for part in reply))
                self._note(request, receipt, whole)
                lines.append(json.dumps([request, receipt, whole], ensure_ascii=False).encode() + b"\n")
        if lines:
            with writing_to(self._path.parent, " Earlier replies are kept."), self._path.open("ab") as file:
                file.truncate(self._size)
                written = file.write(b"".join(lines))
                file.flush()
                os.fsync(file.fileno())
            self._size += written

    def _note(self, request: str, receipt: str, reply: Reply) -> None:
        if reply.fault:
            self._rejected.setdefault(request, {})[receipt] = reply
        else:
            self.accepted.setdefault(request, reply)
