"""Result and error files of a Batch API, in any order and with any of their lines bad."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.data.decoding import clean, read_lines
from simgym.data.references.ledger import Ledger
from simgym.data.references.replies import CUT_SHORT, MALFORMED, REFUSED, Reply, judge
from simgym.data.references.requests import Request, digest
from simgym.data.rows import place_of


class Problem(NamedTuple):
    kind: str
    """`unreadable`, `unknown`, `failed`, `duplicate`, `conflicting`, or the fault of a reply."""
    place: str
    detail: str


@dataclass
class Reading:
    lines: int = 0
    problems: list[Problem] = field(default_factory=list)
    mentioned: set[str] = field(default_factory=set)
    """The requests that have a line."""


class _Result(NamedTuple):
    """In this order of fields, a request's earliest reply sorts first, whatever the order of the files."""

    request: str
    created: float
    reply: Reply
    receipt: str
    place: str


def read_results(paths: Sequence[Path], requests: Sequence[Request], ledger: Ledger) -> Reading:
    """Add the files' replies to `ledger`. If one of the files is of no use at all, nothing is added."""
    sentences = {request.id: request.sentence for request in requests}
    reading = Reading()
    results: list[_Result] = []
    for path in paths:
        results += _read(path, sentences, reading)
    if not reading.lines:
        raise SimgymError(f"There is nothing in {', '.join(map(str, paths))}. Download the batch's results again.")
    if not reading.mentioned:
        raise SimgymError(
            f"No line of {', '.join(map(str, paths))} answers one of these requests. Give the same data, languages, "
            "styles, --batch, --temperature and --seed as when the requests were written."
        )
    results.sort()
    ledger.add((result.request, result.receipt, result.reply) for result in results)
    good: set[str] = set()
    for result in results:
        if not result.reply.fault:
            if ledger.accepted[result.request].text != result.reply.text:
                reading.problems.append(Problem("conflicting", result.place, "an earlier reply is kept"))
            elif result.request in good:
                reading.problems.append(Problem("duplicate", result.place, "the same reply again"))
            good.add(result.request)
    return reading


def _read(path: Path, sentences: dict[str, Sentence], reading: Reading) -> Iterator[_Result]:
    readable = False
    lines = [(place_of(path, number), line) for number, line in enumerate(read_lines(path, ()), 1) if clean(line)]
    reading.lines += len(lines)
    for place, line in lines:
        try:
            found = json.loads(line.strip().rstrip(","))
            request = found["custom_id"].strip()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            reading.problems.append(Problem("unreadable", place, "it is not a JSON object with a custom_id"))
            continue
        if "response" not in found and "error" not in found and "body" in found:
            raise SimgymError(f"{place}: this is a request. --results takes the files that the Batch API gives back.")
        readable = True
        if request not in sentences:
            reading.problems.append(Problem("unknown", place, f"no request has the custom_id {request[:40]!r}"))
            continue
        reading.mentioned.add(request)
        if failure := _failure(found):
            reading.problems.append(Problem("failed", place, failure))
            continue
        body = found["response"]["body"]
        reply = _reply(body, sentences[request])
        if reply.fault:
            reading.problems.append(Problem(reply.fault, place, repr(reply.text[:80])))
        created = body.get("created")
        receipt = digest(body.get("id"), created, reply)
        yield _Result(request, created if isinstance(created, int | float) else 0, reply, receipt, place)
    if lines and not readable:
        raise SimgymError(
            f"{path} is not a Batch API result file: none of its lines is a JSON object with a custom_id."
        )


def _failure(found: dict[str, Any]) -> str:
    """Why the service gave no completion."""
    response = found["response"] if isinstance(found.get("response"), dict) else {}
    body, status = response.get("body"), response.get("status_code", 200)
    if error := found.get("error") or (isinstance(body, dict) and body.get("error")):
        return repr(str(error.get("message") or error if isinstance(error, dict) else error)[:200])
    if status not in (200, "200"):
        return f"status {status!r:.20}"
    return "" if isinstance(body, dict) else "it has no response body"


def _reply(body: dict[str, Any], sentence: Sentence) -> Reply:
    try:
        choice = body["choices"][0]
        content, refusal = choice["message"].get("content") or "", choice["message"].get("refusal")
        if not isinstance(content, str):
            raise TypeError
    except (LookupError, TypeError, AttributeError):
        return Reply(json.dumps(body)[:500], MALFORMED)
    if refusal or choice.get("finish_reason") == "content_filter":
        return Reply(str(refusal or content), REFUSED)
    if choice.get("finish_reason") not in ("stop", None):
        return Reply(content, CUT_SHORT)
    return judge(content, sentence)._replace(model=str(body.get("model") or ""))
