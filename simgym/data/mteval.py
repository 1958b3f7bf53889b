"""The XML of IWSLT's test sets: `<seg>` elements within `<doc docid="...">`."""

import re
from typing import NamedTuple
from xml.etree import ElementTree

from simgym.core.errors import SimgymError
from simgym.data.decoding import clean, lines_of

# The official files hold text such as `V&L` as it stands, so they are not well-formed.
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)")
_BARE_LESS_THAN = re.compile(r"<(?![A-Za-z/?!])")


class Segment(NamedTuple):
    talk: str
    text: str


def read_segments(data: bytes, place: str, lang: str) -> list[Segment]:
    """In the file's order. Their ids must count upwards within a talk."""
    text = "\n".join(lines_of(data, place, (lang,))).lstrip()
    try:
        # With every other `&` escaped, no entity that a file declares is ever expanded.
        root = ElementTree.fromstring(_BARE_LESS_THAN.sub("&lt;", _BARE_AMPERSAND.sub("&amp;", text)))
    except ElementTree.ParseError as error:
        raise SimgymError(f"{place}: this is not valid XML ({error}).") from None
    segments = []
    for doc in root.iter("doc"):
        talk, before = clean(doc.get("docid", "")), -1.0
        for seg in doc.iter("seg"):
            number, sentence = seg.get("id", "").strip(), clean("".join(seg.itertext()))
            if not (talk and sentence and number.isdecimal() and float(number) > before):
                raise SimgymError(
                    f"{place}: segment '{number}' of talk '{talk}' is empty, out of order, or lacks an id or a docid."
                )
            before = float(number)
            segments.append(Segment(talk, sentence))
    return segments
