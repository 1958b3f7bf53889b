"""ACL 60/60 (Salesky et al. 2023): from the official XML to checked files of one sentence a line."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from simgym.core.errors import SimgymError
from simgym.data.archive import read_members
from simgym.data.decoding import clean, read_lines
from simgym.data.mteval import read_segments
from simgym.runtime.home import home

URL = "https://aclanthology.org/attachments/2023.iwslt-1.2.dataset.zip"
CREDIT = "ACL 60/60 is by Salesky, Darwish, Al-Badrashiny, Diab and Niehues (2023), under CC BY 4.0."
_XML_NAME = re.compile(r"ACL\.6060\.(dev|eval)\.en-xx\.([a-z]{2})\.xml")


@dataclass(frozen=True)
class Split:
    """What a split is known to hold."""

    talks: Mapping[str, int]
    """How many sentences each has, in order."""
    hashes: Mapping[str, str]
    official: bool
    """Whether the hashes are of the official XML. If they are of someone's copy, a difference is only a warning."""


SPLITS = {
    "dev": Split(
        {f"2022.acl-long.{paper}": count for paper, count in {268: 107, 367: 82, 590: 66, 110: 108, 117: 105}.items()},
        {"en": "896ca90649f5d7be", "de": "58e6a786f25ee13a", "zh": "a7ab0a5f854729a1"},
        official=False,
    ),
    "eval": Split(
        {f"2022.acl-long.{paper}": count for paper, count in {410: 100, 468: 84, 567: 56, 597: 91, 111: 85}.items()},
        {"en": "ea50a1c0208ade66", "de": "50dd7bd1f9516d9e", "zh": "37aec4718d557198"},
        official=True,
    ),
}


@dataclass
class Texts:
    splits: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """Per split, the lines of each file by its ending: the languages, and last `talk`."""
    warnings: list[str] = field(default_factory=list)


def folder() -> Path:
    return home() / "corpora" / "acl6060"


def text_hash(lines: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def read_official(path: Path) -> Texts:
    """The checked texts in the official zip, or in a folder with some of its XML files at any depth."""
    files = _by_split(read_members(path, _XML_NAME))
    if not files:
        raise SimgymError(
            f"{path} holds no file such as ACL.6060.eval.en-xx.en.xml. Only the XML files say which talk a sentence "
            "is in. A copy with one sentence a line needs no fetching: pass its prefix as --data."
        )
    texts = Texts()
    for split, known in SPLITS.items():
        if split not in files:
            texts.warnings.append(f"{path} does not hold {split}.")
            continue
        if "en" not in files[split]:
            raise SimgymError(f"{path} lacks ACL.6060.{split}.en-xx.en.xml, the source text.")
        columns = texts.splits[split] = {}
        for lang, (place, data) in sorted(files[split].items()):
            try:
                segments = read_segments(data, place, lang)
                lines = [segment.text for segment in segments]
                _check_talks(split, [segment.talk for segment in segments], place)
                texts.warnings += _check_text(split, lang, lines, place)
                columns[lang] = lines
            except SimgymError as error:
                if lang in known.hashes:
                    raise
                texts.warnings.append(f"{split}.{lang} is left out. {error}")
        columns["talk"] = [talk for talk, count in known.talks.items() for _ in range(count)]
    return texts


def read_cached() -> Texts | None:
    """The checked texts in the cache, or None unless both splits are there in every language that can be checked."""
    texts = Texts()
    for split, known in SPLITS.items():
        paths = {path.suffix[1:]: path for path in [*sorted(folder().glob(f"{split}.??")), folder() / f"{split}.talk"]}
        if not all(ending in paths and paths[ending].is_file() for ending in (*known.hashes, "talk")):
            return None
        columns = texts.splits[split] = {ending: clean_lines(path) for ending, path in paths.items()}
        _check_talks(split, columns["talk"], str(paths["talk"]))
        for ending, lines in columns.items():
            texts.warnings += _check_text(split, ending, lines, str(paths[ending]))
    return texts


def clean_lines(path: Path) -> list[str]:
    return [clean(line) for line in read_lines(path, (path.suffix[1:],))]


def _by_split(members: Mapping[str, bytes]) -> dict[str, dict[str, tuple[str, bytes]]]:
    """Each split's and language's file. Of several with one name, that in `text/xml` counts."""
    files: dict[str, dict[str, tuple[str, bytes]]] = {}
    for place in sorted(members, key=lambda place: not _in_text_xml(place)):
        match = _XML_NAME.fullmatch(place.rpartition("/")[2])
        assert match
        first, data = files.setdefault(match[1], {}).setdefault(match[2], (place, members[place]))
        if data != members[place] and _in_text_xml(first) == _in_text_xml(place):
            raise SimgymError(f"{first} and {place} differ. Pass a zip or a folder that holds only one of them.")
    return files


def _in_text_xml(place: str) -> bool:
    return place.split("/")[-3:-1] == ["text", "xml"]


def _check_talks(split: str, talks: Sequence[str], place: str) -> None:
    found, known = [(talk, len(list(run))) for talk, run in groupby(talks)], list(SPLITS[split].talks.items())
    if found != known:
        has, due = (", ".join(f"{talk} ({count})" for talk, count in listed[:8]) for listed in (found, known))
        raise SimgymError(f"{place} has the talks and sentence counts {has or '(none)'}, but {split} has {due}.")


def _check_text(split: str, lang: str, lines: Sequence[str], place: str) -> list[str]:
    """The warnings, if there is no error."""
    known = SPLITS[split]
    if len(lines) != (count := sum(known.talks.values())):
        raise SimgymError(f"{place} has {len(lines)} sentences, but {split} has {count}.")
    if lang not in known.hashes or text_hash(lines) == known.hashes[lang]:
        return []
    if known.official:
        raise SimgymError(f"{place} is not the official text: it has been edited or damaged.")
    return [f"{place} differs from the copy of {split} that simgym's benchmarks use."]
