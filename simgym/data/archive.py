"""Chosen files of a zip or a folder, in memory. Nothing is unpacked, so a member's name never becomes a path."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

from simgym.core import limits
from simgym.core.errors import SimgymError


class DamagedArchive(SimgymError):
    """No zip, or not a whole one."""


def read_members(path: Path, name: re.Pattern[str]) -> dict[str, bytes]:
    """The files, at any depth, whose own name matches. Each key is the file's place, with forward slashes."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        return _from_zip(path, name)
    found = (Path(folder, file) for folder, _, files in os.walk(path) for file in files if name.fullmatch(file))
    files = sorted(filter(os.path.isfile, found))
    _check_size(path, (file.stat().st_size for file in files))
    return {file.as_posix(): limits.read_bounded(file) for file in files}


def _from_zip(path: Path, name: re.Pattern[str]) -> dict[str, bytes]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise SimgymError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            places = {f"{path.as_posix()}/" + member.filename.replace("\\", "/"): member for member in archive.filelist}
            chosen = {place: member for place, member in places.items() if name.fullmatch(place.rpartition("/")[2])}
            _check_size(path, (member.file_size for member in chosen.values()))
            return {place: _unpack(archive, member, place) for place, member in chosen.items()}
    except SimgymError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError) as error:
        raise DamagedArchive(f"{path} is not a zip file, or is damaged or incomplete ({error}).") from None


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo, place: str) -> bytes:
    # Only with these two methods does zipfile stop at the size that a member declares.
    if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise SimgymError(f"{place} is encrypted, or packed in an unusual way. Unpack the zip, and pass the folder.")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _check_size(path: Path, sizes: Iterable[int]) -> None:
    if sum(sizes) > limits.UNPACKED_BYTES:
        raise limits.too_large(f"The text in {path}", limits.UNPACKED_BYTES)
