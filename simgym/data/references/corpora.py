"""A corpus whose references a model wrote: the original's rows, each with a mark that says so."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from simgym.core.files import write_atomically
from simgym.core.limits import read_bounded
from simgym.data.checks import check_rows
from simgym.data.columns import Pair
from simgym.data.corpus import fingerprint
from simgym.data.references.ledger import Ledger
from simgym.data.references.requests import Request, digest
from simgym.data.references.styles import Style
from simgym.data.rows import Row
from simgym.data.timeline import to_sentences

MARK = "model_written"
"""A key of every line, so that it survives copying, splitting and shuffling. The corpus readers pass over it."""


@dataclass(frozen=True)
class Adapted:
    """The references of one style, by one model, for one corpus."""

    path: Path
    rows: Sequence[Row]
    requests: Sequence[Request]
    """One for each row."""

    @classmethod
    def each(
        cls, folder: Path, rows: Sequence[Row], pair: Pair, styles: Sequence[Style], model: str
    ) -> list["Adapted"]:
        sentences = to_sentences([replace(row, reference="") for row in rows], pair)
        return [
            cls(folder / f"{style.name}.jsonl", rows, [Request(model, style, sentence) for sentence in sentences])
            for style in dict.fromkeys(styles)
        ]

    @cached_property
    def mark(self) -> dict[str, str]:
        first = self.requests[0]
        job = digest(fingerprint(one.sentence for one in self.requests), [one.id for one in self.requests])
        return {"model": first.model, "style": first.style.name, "job": job[:12]}

    def rows_written(self) -> int:
        """How many rows the file was written with, if this same job wrote it, and else 0."""
        first = read_bounded(self.path).partition(b"\n")[0] if self.path.is_file() else b""
        try:
            mark = json.loads(first)[MARK]
            return int(mark["rows"]) if mark["job"] == self.mark["job"] else 0
        except (ValueError, LookupError, TypeError):
            return 0

    def write(self, ledger: Ledger) -> None:
        """Rows without a reference are left out. The others then state their offsets, so that they keep them."""
        done = sum(request.id in ledger.accepted for request in self.requests)
        rows, lines = [], []
        for row, request in zip(self.rows, self.requests, strict=True):
            if reply := ledger.accepted.get(request.id):
                offset_s = request.sentence.offset_s if row.talk and done < len(self.rows) else row.offset_s
                rows.append(replace(row, reference=reply.text, offset_s=offset_s))
                known = asdict(replace(rows[-1], place="", ignored=()))
                members = {key: value for key, value in known.items() if value not in (None, "", ())}
                members[MARK] = self.mark | {"rows": done} | ({"served_as": reply.model} if reply.model else {})
                lines.append(json.dumps(members, ensure_ascii=False) + "\n")
        sentence = self.requests[0].sentence
        check_rows(f"The model's '{self.mark['style']}' references", rows, Pair(sentence.source_lang, sentence.lang))
        write_atomically(self.path, "".join(lines))
