"""Request files for a Batch API (appendix A.2 of the action-space paper)."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from simgym.core.files import write_atomically
from simgym.core.limits import read_bounded
from simgym.data.references.ledger import Ledger
from simgym.data.references.requests import Request

_MOST_BYTES = 100_000_000


@dataclass(frozen=True)
class BatchModel:
    name: str
    temperature: float = 0.0
    seed: int = 0
    spare_tokens: int = 0
    """More room in each reply, for a model that must think."""

    @property
    def signature(self) -> str:
        return f"batch:model={self.name},temperature={self.temperature:g},seed={self.seed}"

    def line(self, request: Request, faults: Sequence[str]) -> bytes:
        said = zip(("system", "user"), request.prompt(faults), strict=True)
        body = {
            "model": self.name,
            "messages": [{"role": role, "content": content} for role, content in said],
            "temperature": self.temperature,
            "top_p": 1,
            "seed": self.seed,
            "max_completion_tokens": request.max_tokens(faults) + self.spare_tokens,
            "response_format": {"type": "json_object"},
        }
        line = {"custom_id": request.id, "method": "POST", "url": "/v1/chat/completions", "body": body}
        return json.dumps(line, ensure_ascii=False).encode() + b"\n"


def write_shards(folder: Path, model: BatchModel, requests: Sequence[Request], ledger: Ledger, size: int) -> list[Path]:
    """The files that ask for all that `ledger` lacks: the latest round's if they are the same, else a new one's."""
    shards: list[list[bytes]] = []
    room = 0
    for request in requests:
        if request.id not in ledger.accepted:
            line = model.line(request, ledger.faults(request.id))
            if not shards or len(shards[-1]) == size or len(line) > room:
                shards.append([])
                room = _MOST_BYTES
            shards[-1].append(line)
            room -= len(line)
    if not (contents := [b"".join(shard) for shard in shards]):
        return []
    rounds = (path.name.removeprefix("round-") for path in folder.glob("round-*"))
    latest = max((int(number) for number in rounds if number.isdecimal()), default=0)
    written = sorted((folder / f"round-{latest}").glob("requests-*.jsonl"))
    if list(map(read_bounded, written)) == contents:
        return written
    paths = [folder / f"round-{latest + 1}" / f"requests-{number + 1:04}.jsonl" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        write_atomically(path, content)
    return paths
