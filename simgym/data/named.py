"""Corpora that go by a name: the bundled sample, and ACL 60/60."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from simgym.core.errors import SimgymError
from simgym.data import acl6060
from simgym.data.columns import Pair
from simgym.data.jsonl import read_jsonl
from simgym.data.parallel import read_parallel
from simgym.data.rows import Row, to_row

_SAMPLE = Path(__file__).parent / "sample"
SAMPLE_LANGUAGES = ("en", "de", "zh")


def _sample(splits: tuple[str, ...], pair: Pair) -> list[Row]:
    for lang in pair.languages:
        if lang not in SAMPLE_LANGUAGES:
            raise SimgymError(f"The sample is in en, de and zh, not in '{lang}'. For that, pass your own corpus.")
    return [to_row(record, pair) for split in splits for record in read_jsonl(_SAMPLE / f"{split}.jsonl", pair)]


def _acl6060(split: str, pair: Pair) -> list[Row]:
    folder = acl6060.folder()
    # The talks are required: without them, one name would stand for two corpora with different context.
    missing = [name for ending in (*pair.languages, "talk") if not (folder / (name := f"{split}.{ending}")).is_file()]
    if missing:
        present = ", ".join(sorted(path.suffix[1:] for path in folder.glob(f"{split}.??")))
        raise SimgymError(
            f"acl6060:{split} needs {', '.join(missing)} in {folder}{f', which has {present}' if present else ''}. "
            "Run `simgym data fetch acl6060`, with --from ZIP_OR_FOLDER if you have the official files."
        )
    return read_parallel(folder / split, pair)


NAMED: dict[str, Callable[[Pair], list[Row]]] = {
    "sample": partial(_sample, ("train",)),
    "sample:train": partial(_sample, ("train",)),
    "sample:test": partial(_sample, ("test",)),
    "sample:all": partial(_sample, ("train", "test")),
    "acl6060:dev": partial(_acl6060, "dev"),
    "acl6060:eval": partial(_acl6060, "eval"),
}
