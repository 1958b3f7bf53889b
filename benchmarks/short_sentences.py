"""Split Tatoeba's short English-German pairs for the small LLM recipes.

    python benchmarks/short_sentences.py FOLDER

It writes the JSONL files test, dev, grpo and sft. No source is in two of them, whatever its case or punctuation.
"""

import argparse
import json
import random
import re
from itertools import islice
from pathlib import Path

from measuring import public_data

from simgym.core.files import write_atomically

SIZES = {"test": 500, "dev": 100, "grpo": 3000, "sft": 12_000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    pairs: dict[str, list[dict[str, str]]] = {}
    for line in (public_data() / "parallel" / "tatoeba_anki.en-de.tsv").read_text("utf-8").split("\n"):
        if line:
            source, reference = line.split("\t")[:2]
            pairs.setdefault(re.sub(r"\W", "", source.casefold()), []).append(
                {"source": source, "reference": reference}
            )
    draw = random.Random(0)
    chosen = iter(draw.sample([draw.choice(same) for same in pairs.values()], sum(SIZES.values())))
    for name, size in SIZES.items():
        lines = (json.dumps(pair, ensure_ascii=False) + "\n" for pair in islice(chosen, size))
        write_atomically(folder / f"{name}.jsonl", "".join(lines))


if __name__ == "__main__":
    main()
