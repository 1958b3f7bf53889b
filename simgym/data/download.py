"""Downloading one large file over HTTP, so that a broken transfer goes on where it stopped."""

import time
import urllib.request
from collections.abc import Callable
from http.client import HTTPException, HTTPResponse, InvalidURL
from pathlib import Path
from urllib.error import HTTPError

from simgym.core import limits
from simgym.core.errors import SimgymError
from simgym.core.files import write_atomically
from simgym.core.version import VERSION

OnProgress = Callable[[int, int | None], None]
"""Told how many bytes there are, and of how many if the server says so."""

PAUSES_S = (1.0, 3.0, 9.0)
"""Before each further try. A try that gets further than any before it starts the count anew."""
_TIMEOUT_S = 30
_PASSING_FAULTS = (408, 429, 500, 502, 503, 504)


class _Broken(Exception):
    """A fault of the connection or the server that another try may not meet."""


def download(url: str, path: Path, on_progress: OnProgress) -> None:
    """`path` appears once it is whole. Until then, what has arrived lies beside it. Disk faults are an `OSError`."""
    part, version = path.with_suffix(".part"), path.with_suffix(".version")
    furthest, failures = _size(part), 0
    while True:
        try:
            _transfer(url, part, version, on_progress)
            break
        except _Broken as fault:
            if _size(part) > furthest:
                furthest, failures = _size(part), 0
            if failures == len(PAUSES_S):
                raise SimgymError(f"Cannot download {url}: {fault}. Run the command again to go on.") from None
            time.sleep(PAUSES_S[failures])
            failures += 1
    part.replace(path)
    version.unlink()


def _transfer(url: str, part: Path, version: Path, on_progress: OnProgress) -> None:
    # Only the server's name for the version lets it tell whether the rest still fits the part.
    known = version.read_text("utf-8", "replace") if version.is_file() else ""
    have = _size(part) if known else 0
    with _open(url, part, {"Range": f"bytes={have}-", "If-Range": known} if have else {}) as response:
        if response.status != 206:
            have = 0
            part.unlink(missing_ok=True)
            write_atomically(version, _version_of(response))
        elif not response.headers.get("Content-Range", "").startswith(f"bytes {have}-") or (
            _version_of(response) not in ("", known)
        ):
            part.unlink(missing_ok=True)
            raise _Broken("the server sent a part that does not fit")
        total = None if response.length is None else have + response.length
        with part.open("ab") as file:
            while max(have, total or 0) <= limits.DOWNLOAD_BYTES and (chunk := _read(response)):
                have += file.write(chunk)
                on_progress(have, total)
    if max(have, total or 0) > limits.DOWNLOAD_BYTES:
        part.unlink()
        raise limits.too_large(url, limits.DOWNLOAD_BYTES)
    if total is not None and have < total:
        raise _Broken(f"the connection closed after {have:,} of {total:,} bytes")


def _open(url: str, part: Path, headers: dict[str, str]) -> HTTPResponse:
    try:
        request = urllib.request.Request(url, headers={"User-Agent": f"simgym/{VERSION}", **headers})
        return urllib.request.urlopen(request, timeout=_TIMEOUT_S)
    except HTTPError as error:
        error.close()
        answer = f"the server answered {error.code} {error.reason}"
        if error.code == 416:  # The part is as long as the file, or longer.
            part.unlink(missing_ok=True)
        elif error.code not in _PASSING_FAULTS:
            raise SimgymError(f"Cannot download {url}: {answer}.") from None
        raise _Broken(answer) from None
    except (ValueError, InvalidURL) as error:
        raise SimgymError(f"Cannot download {url}: {error}.") from None
    except (OSError, HTTPException) as error:
        raise _Broken(getattr(error, "reason", error)) from None


def _read(response: HTTPResponse) -> bytes:
    try:
        return response.read1(1 << 20)
    except (OSError, HTTPException) as error:
        raise _Broken(f"the connection broke ({error})") from None


def _version_of(response: HTTPResponse) -> str:
    tag = response.headers.get("ETag", "")
    return tag if tag.startswith('"') else response.headers.get("Last-Modified", "")  # If-Range takes no weak tag.


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0
