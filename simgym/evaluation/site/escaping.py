"""A stranger's text as text, in each format that the site writes."""

import json
import re
from typing import Any

_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")
_SURROGATES = re.compile("[\ud800-\udfff]")

# After a semicolon too: there, spreadsheets start a new cell in much of Europe, whatever the quotes.
_FORMULA = re.compile(r'(^|;)(?=[ "]*[=+\-@＝＋－＠])')
# Not an underscore within a word, as in lag_s.
_MARKDOWN_MARKS = re.compile(r"[\\`*\[\]|#]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=\d)[.)](?= )")
# Not every Markdown knows a backslash before these. A brace starts Jekyll's code, and the last two start a link.
_MARKDOWN_ENTITIES = re.compile(r"[<>&~${]|:(?=//)|(?<=www)\.")
_NAMED_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_LATEX = str.maketrans(
    {
        **{mark: "\\" + mark for mark in "{}$&#_%"},
        # At the start of a row, these would be arguments of the command before it.
        **{mark: "{" + mark + "}" for mark in "[]*"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"{\ttfamily\char34}",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "−": "$-$",
        "Δ": r"$\Delta$",
    }
)


def one_line(text: str) -> str:
    """`text` without line breaks, control characters, or bytes of a file's name that were not UTF-8."""
    return _BREAKS.sub(" ", _SURROGATES.sub("\ufffd", _REORDERING.sub("", text))).strip()


def csv_text(text: str) -> str:
    """What a spreadsheet would run as a formula gets an apostrophe before it."""
    return _FORMULA.sub(r"\1'", one_line(text))


def markdown_text(text: str) -> str:
    escaped = _MARKDOWN_MARKS.sub(r"\\\g<0>", one_line(text))
    return _MARKDOWN_ENTITIES.sub(lambda mark: _NAMED_ENTITIES.get(mark[0], f"&#{ord(mark[0])};"), escaped)


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", one_line(text).translate(_LATEX))


def script(name: str, value: Any) -> str:
    """A script that hands `value` to the page: a page opened from a file may load scripts, but may fetch nothing."""
    name_json, value_json = (json.dumps(each, separators=(",", ":"), allow_nan=False) for each in (name, value))
    return f"simgym.receive({name_json},{value_json});\n".replace("<", r"\u003c")
