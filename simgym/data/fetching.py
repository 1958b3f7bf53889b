"""Putting ACL 60/60 into the cache, from its official address, a mirror, a zip or a folder."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from simgym.core.errors import SimgymError
from simgym.core.files import write_atomically
from simgym.data import acl6060
from simgym.data.archive import DamagedArchive
from simgym.data.download import OnProgress, download
from simgym.runtime.home import home

_OVERWRITE = "Pass --overwrite to replace it."


@dataclass(frozen=True)
class Fetched:
    folder: Path
    texts: acl6060.Texts
    written: int
    """How many files were missing or were replaced."""
    kept_zip: Path | None = None


def fetch_acl6060(
    source: str | Path | None = None,
    *,
    overwrite: bool = False,
    keep_zip: bool = False,
    on_progress: OnProgress = lambda have, total: None,
) -> Fetched:
    """After this, `acl6060:dev` and `acl6060:eval` load. Nothing is written before all texts are checked.

    `source` is a zip, a folder or an address. Without it the official zip is downloaded, unless the cache is complete.
    """
    folder = acl6060.folder()
    with _alone(folder):
        if source is not None and not str(source).lower().startswith(("http://", "https://")):
            texts = acl6060.read_official(Path(os.path.expanduser(source)))  # noqa: PTH111
            return Fetched(folder, texts, _store(texts, folder, overwrite))
        if not (overwrite or keep_zip) and (cached := _cached()):
            return Fetched(folder, cached, 0)
        url = str(source or acl6060.URL)
        kept = folder / "acl6060.zip"
        fresh = folder / f"download-{hashlib.sha256(ascii(url).encode()).hexdigest()[:8]}.zip"
        archive = kept if source is None and kept.is_file() else fresh
        if not archive.is_file():
            download(url, archive, on_progress)
        try:
            texts = acl6060.read_official(archive)
            written = _store(texts, folder, overwrite)
        except DamagedArchive:
            archive.unlink()
            raise SimgymError(f"What came from {url} is not a whole zip file, and is removed. Try again.") from None
        except SimgymError as error:
            raise SimgymError(f"{error} The download is kept: remove {archive} to get it anew.") from None
        if keep_zip:
            archive.replace(kept)
        fresh.unlink(missing_ok=True)
        return Fetched(folder, texts, written, kept if kept.is_file() else None)


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock", timeout=0):
            yield
    except Timeout:
        raise SimgymError(f"Another process is fetching into {folder}. Wait for it to end.") from None
    except OSError as error:
        raise SimgymError(f"Cannot write under {home()}: {error.strerror}. SIMGYM_HOME moves that folder.") from error


def _cached() -> acl6060.Texts | None:
    try:
        return acl6060.read_cached()
    except SimgymError as error:
        raise SimgymError(f"{error} {_OVERWRITE}") from None


def _store(texts: acl6060.Texts, folder: Path, overwrite: bool) -> int:
    """A split's `.talk` is written last, and the split does not load without it."""
    files = {
        folder / f"{split}.{ending}": lines
        for split, columns in texts.splits.items()
        for ending, lines in columns.items()
    }
    due = {path: lines for path, lines in files.items() if not _holds(path, lines)}
    for path in due:
        if path.exists() and not overwrite:
            raise SimgymError(f"{path} exists, with another text. {_OVERWRITE}")
    for path, lines in due.items():
        write_atomically(path, "".join(f"{line}\n" for line in lines))
    return len(due)


def _holds(path: Path, lines: list[str]) -> bool:
    try:
        return acl6060.clean_lines(path) == lines
    except SimgymError:
        return False
