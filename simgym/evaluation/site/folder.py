"""The site's folder. A list of its files tells them from all others, which are never replaced or deleted."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from simgym.core.errors import SimgymError
from simgym.core.files import write_atomically

FILE_LIST = "site-files.txt"
_HEADING = "# simgym wrote these files, and replaces or deletes them when it writes the site again."
_SITE_PATH = re.compile(r"index\.html|(assets|data|data/sentences|data/episodes|figures|tables)/[a-z0-9-]+\.[a-z]+")


def check_folder(out: Path, paths: Iterable[str] = ("index.html",)) -> None:
    """Refuse a folder in which the site would replace somebody else's file."""
    if os.path.lexists(out) and not os.path.isdir(out):  # noqa: PTH112
        raise SimgymError(f"Cannot write the site to {out}: it is not a folder.")
    own = _listed(out)
    for path in paths:
        if path not in own and os.path.lexists(out / path):
            raise SimgymError(f"{out / path} is not part of a site that simgym wrote. Move it, or use another folder.")
        _refuse_links(out, path)


def replace_site(out: Path, files: Mapping[str, bytes]) -> None:
    """Make `files` the site in `out`, in their order. After a crash, the next call still knows what is its own."""
    if odd := [path for path in files if not _SITE_PATH.fullmatch(path)]:
        raise SimgymError(f"Cannot write '{odd[0]}': an id may hold only lower-case letters, digits and hyphens.")
    stale = _listed(out) - files.keys()
    check_folder(out, [*files, *stale])
    _write_list(out, [*files, *stale])
    for path, content in files.items():
        write_atomically(out / path, content)
    for path in stale:
        try:
            (out / path).unlink(missing_ok=True)
        except OSError as error:
            raise SimgymError(f"Cannot delete {out / path} of the old site: {error.strerror}.") from error
        for folder in Path(path).parents[:-1]:
            with suppress(OSError):
                (out / folder).rmdir()
    _write_list(out, files)


def _listed(out: Path) -> set[str]:
    try:
        lines = (out / FILE_LIST).read_text(encoding="utf-8-sig", errors="replace").strip().splitlines()
    except (FileNotFoundError, NotADirectoryError):
        return set()
    except OSError as error:
        raise SimgymError(f"Cannot read {out / FILE_LIST}: {error.strerror}.") from error
    if lines[:1] != [_HEADING]:
        raise SimgymError(f"{out / FILE_LIST} is not the list that simgym wrote. Use another folder.")
    for number, line in enumerate(lines[1:], start=2):
        if line.strip() and not _SITE_PATH.fullmatch(line.strip()):
            raise SimgymError(f"{out / FILE_LIST}, line {number}: not a file of a site. Delete that line.")
    return {line.strip() for line in lines[1:] if line.strip()}


def _write_list(out: Path, paths: Iterable[str]) -> None:
    write_atomically(out / FILE_LIST, "\n".join([_HEADING, *sorted(paths), ""]))


def _refuse_links(out: Path, path: str) -> None:
    for folder in Path(path).parents[:-1]:
        if os.path.islink(out / folder):  # noqa: PTH114
            raise SimgymError(f"{out / folder} is a link, and the site stays within its folder. Use another folder.")
