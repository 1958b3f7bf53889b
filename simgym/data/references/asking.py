"""References from a backend, local or behind an endpoint."""

from collections.abc import Callable, Sequence

from simgym.data.references.ledger import Ledger
from simgym.data.references.replies import OPENING, judge
from simgym.data.references.requests import Request
from simgym.llm import Ask, Backend, Dialogue, Option

_JSON = (Option(OPENING, "required"),)
"""A local model is made to open the object. It has to close it by itself."""


def ask_all(
    backend: Backend,
    requests: Sequence[Request],
    ledger: Ledger,
    attempts: int = 3,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Ask up to `attempts` times for each reference that `ledger` lacks. Each batch is saved as it arrives."""
    for _ in range(attempts):
        waiting = [request for request in requests if request.id not in ledger.accepted]
        for start in range(0, len(waiting), backend.batch_size):
            on_progress(start, len(waiting))
            batch = waiting[start : start + backend.batch_size]
            faults = [ledger.faults(request.id) for request in batch]
            said = backend.reply(list(map(_ask, batch, faults)))
            ledger.add(
                (request.id, f"attempt {len(earlier) + 1}", judge(reply, request.sentence))
                for request, earlier, reply in zip(batch, faults, said, strict=True)
            )


def _ask(request: Request, faults: Sequence[str]) -> Ask:
    instructions, cue = request.prompt(faults)
    return Ask(Dialogue(instructions), cue, _JSON, request.max_tokens(faults), enough=_is_closed)


def _is_closed(text: str) -> bool:
    return text.replace(" ", "").endswith('"}')
