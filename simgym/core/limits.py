"""Bounds on input, far above real use. Past one, the input is refused before it can cost much time or memory."""

import os
from pathlib import Path

from simgym.core.errors import SimgymError

SENTENCE_WORDS = 2_000
SENTENCE_CHARACTERS = 50_000
LINE_CHARACTERS = 20_000_000
"""Room for a JSON file that stands on one line."""
FILE_BYTES = 1_000_000_000
SETTINGS_BYTES = 1_000_000
DOWNLOAD_BYTES = 4_000_000_000
UNPACKED_BYTES = 50_000_000
"""Of the texts that are taken from one archive."""


def too_large(name: object, limit: int) -> SimgymError:
    return SimgymError(f"{name} is larger than the limit of {limit / 1e6:,.0f} MB.")


def read_bounded(path: str | Path, limit: int = FILE_BYTES) -> bytes:
    """The file's bytes. A file of more than `limit` is refused unread, and a pipe once it has given more."""
    try:
        with Path(path).open("rb") as file:
            if os.fstat(file.fileno()).st_size > limit:
                raise too_large(path, limit)
            data = bytearray()
            while chunk := file.read(1 << 20):
                data += chunk
                if len(data) > limit:
                    raise too_large(path, limit)
    except OSError as error:
        raise SimgymError(f"Cannot read {path}: {error.strerror}.") from None
    return bytes(data)


def check_line(line: str) -> None:
    if len(line) > LINE_CHARACTERS:
        raise SimgymError(f"the line has {len(line):,} characters, and the limit is {LINE_CHARACTERS:,}")


def check_sentence(role: str, characters: int, words: int = 0) -> None:
    for count, limit, unit in ((characters, SENTENCE_CHARACTERS, "characters"), (words, SENTENCE_WORDS, "words")):
        if count > limit:
            raise SimgymError(f"the {role} has {count:,} {unit}, and the limit is {limit:,}. Split it into sentences")
