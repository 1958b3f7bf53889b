"""From a file's bytes to its lines. Every corpus file comes in through here."""

import codecs
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from simgym.core.errors import SimgymError
from simgym.core.limits import check_line, read_bounded

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_PACKED = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"\x1f\x8b": "a gzip archive",
    b"PAR1\x15": "a Parquet file",
}
_WESTERN_LANGUAGES = frozenset({"en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "no", "fi", "ca"})
# Any bytes decode under some code page, so a reading counts only if it gives characters that people write.
_UNLIKE_WESTERN = re.compile(r"[^\x00-\x7f\xa0À-ÏÑ-Üß-ïñ-üœŒ€£°§©®«»¿¡–—‘’‚“”„…•]|\w[„“”‚§]\w|[a-z][À-Ü]")
_TWO_IDEOGRAPHS = re.compile(rb"[\xa1-\xfe]{4}")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u2060\u00ad\u200e\u200f"))
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b]")
_RETURNS_AT_LINE_END = re.compile(r"(?<!\r)\r++\n")


def clean(text: str) -> str:
    """Composed accents, no invisible characters, and one plain space for every run of white space."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def read_lines(path: Path, languages: Sequence[str]) -> list[str]:
    """The file's lines, without the blank ones at its end. `languages` decide which code pages it may be in."""
    return lines_of(read_bounded(path), path, languages)


def lines_of(data: bytes, path: Path | str, languages: Sequence[str]) -> list[str]:
    """As `read_lines`, for bytes that are already at hand. `path` is for messages."""
    text = _decode(data, path, languages).replace("\ufeff", "").rstrip("\x1a")
    text = _RETURNS_AT_LINE_END.sub("\n", text) if "\r" in text else text
    # Not str.splitlines: a break at U+2028, U+0085 or a stray CR would make parallel files slip by a line.
    old_mac = text.count("\r") > text.count("\n")
    lines = (text.replace("\r", "\n") if old_mac else text).split("\n")
    for number, line in enumerate(lines, start=1):
        try:
            check_line(line)
            if control := _CONTROL.search(line):
                raise SimgymError(
                    f"it holds the control character U+{ord(control[0]):04X}. Save the file as plain UTF-8 text"
                )
        except SimgymError as error:
            raise SimgymError(f"{path}, line {number}: {error}.") from None
    while lines and not clean(lines[-1]):
        lines.pop()
    return [line.replace("\r", " ") for line in lines]


def _decode(data: bytes, path: Path | str, languages: Sequence[str]) -> str:
    for magic, kind in _PACKED.items():
        if data.startswith(magic):
            raise SimgymError(f"{path} is {kind}, not text. Unpack it, or save it as CSV in UTF-8.")
    declared = next((encoding for bom, encoding in _BOMS if data.startswith(bom)), None) or _unmarked_utf16(data)
    encoding = declared or "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if not declared and (legacy := _decode_legacy(data, languages)):
            return legacy
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise SimgymError(
            f"{path}, line {line}: this is not valid {encoding.upper()}. The file is damaged, mixes encodings, "
            "or is in one that cannot be told for sure. Save it as UTF-8."
        ) from None
    if _is_encoded_twice(text):
        raise SimgymError(f"{path} is garbled: UTF-8 was read as Windows-1252 and saved again, as in 'Ã¤' for 'ä'.")
    return text


def _unmarked_utf16(data: bytes) -> str | None:
    """Text has no zero bytes, except as the high half of UTF-16's spaces, line ends and Latin letters."""
    even, odd = data[0::2].count(0), data[1::2].count(0)
    if max(even, odd) * 100 <= len(data) or len(data) % 2:
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _decode_legacy(data: bytes, languages: Sequence[str]) -> str | None:
    as_utf8 = data.decode("utf-8", "replace")
    broken = as_utf8.count("\ufffd")
    if _count_wide(as_utf8) - broken > broken:
        return None  # Mostly UTF-8, with some damage.
    # A short text in GBK can pass for Windows-1252 too, but that has no long runs of bytes beyond ASCII.
    for lang in ("zh", *languages) if "zh" in languages and _TWO_IDEOGRAPHS.search(data) else languages:
        if lang in _WESTERN_LANGUAGES and (text := _decode_western(data)):
            return text
        if lang == "zh" and (text := _decode_chinese(data)):
            return text
    return None


def _decode_western(data: bytes) -> str | None:
    try:
        text = data.decode("cp1252")
    except UnicodeDecodeError:
        return None
    mixed = any(map(_is_encoded_twice, text.split("\n")))
    return None if mixed or len(_UNLIKE_WESTERN.findall(text)) * 10 > _count_wide(text) else text


def _decode_chinese(data: bytes) -> str | None:
    try:
        text = data.decode("gb18030")
    except UnicodeDecodeError:
        return None
    # GB 2312 holds the everyday characters. Big5 or Windows-1252, read as GBK, falls largely outside it.
    rare = len(text) - len(text.encode("gb2312", "ignore").decode("gb2312"))
    return None if rare * 10 > _count_wide(text) else text


def _is_encoded_twice(text: str) -> bool:
    try:
        return text.encode("cp1252").decode("utf-8") != text
    except UnicodeError:
        return False


def _count_wide(text: str) -> int:
    """How many characters are beyond ASCII."""
    return len(text) - len(text.encode("ascii", "ignore"))
