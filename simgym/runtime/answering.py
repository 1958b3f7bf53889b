"""The worker's side of `children.Child`. It runs where simgym is not installed, on Python 3.8 or later.

    python answering.py PROGRAM ARGUMENT...

PROGRAM is a file with `start(*arguments)`, which returns a greeting and the function that answers a request. An answer
with the key `error` reports a failure. The worker ends when its input closes, as it does when the parent dies.
"""

from __future__ import annotations

import json
import os
import queue
import runpy
import sys
import threading
import traceback
from collections.abc import Iterable
from pathlib import Path


def _listen(lines: Iterable[bytes], requests: queue.SimpleQueue[bytes]) -> None:
    for line in lines:
        requests.put(line)
    os._exit(0)


def main(program: str, *arguments: str) -> None:
    # The modules beside this file must not shadow those of the user's code.
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != Path(__file__).resolve().parent]
    # What a library prints stays out of the answers, and a question that it asks cannot swallow a request.
    incoming, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    try:
        answer, respond = runpy.run_path(program)["start"](*arguments)
        while True:
            print(json.dumps(answer), file=answers, flush=True)
            answer = respond(json.loads(requests.get()))
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = "" if place.filename == program else f" ({place.filename}, line {place.lineno})"
        print(json.dumps({"error": f"{type(error).__name__}: {error}{where}"}), file=answers, flush=True)
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
