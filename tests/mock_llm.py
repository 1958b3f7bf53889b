"""A chat server on loopback, whose replies and faults a test scripts."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Raw(NamedTuple):
    """A response other than a completion. `answer` may also return a reply's text."""

    status: int
    body: str = ""
    headers: tuple = (("Retry-After-Ms", "1"),)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(asked)
        self.server.last_headers = self.headers
        answer = self.server.answer(asked)
        if not isinstance(answer, Raw):
            answer = Raw(200, json.dumps({"choices": [{"message": {"role": "assistant", "content": answer}}]}))
        with suppress(OSError):
            self.send_response(answer.status)
            for header in (*answer.headers, ("Content-Length", len(answer.body.encode()))):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(answer.body.encode())

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def mock_llm(answer):
    """`answer` takes the request's JSON, and may be replaced. `spec` is for `--model`, and `seen` has the requests."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.seen, server.ended = answer, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.spec = f"endpoint:model=mock,url={server.url}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.ended.set()
            server.shutdown()
