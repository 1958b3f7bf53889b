"""How often a causal translator's most attended source word is one that people linked the next word to.

SIMGYM_TEST_DATA=FOLDER python benchmarks/causal_attention.py [--translator SPEC] [--limit N]
"""

import json
from statistics import fmean
from typing import Any

import typer
from measuring import public_data

from simgym import load_translator
from simgym.translators.causal_heads import Linked, look

_LONGEST = 16


def linked(row: dict[str, Any], reverse: bool) -> Linked:
    """Without the links of punctuation."""
    step = -1 if reverse else 1
    source, target = (tuple(row["en"]), tuple(row["tgt"]))[::step]
    links: dict[int, set[int]] = {}
    for one, other in (link[::step] for link in row["sure"] + row["possible"]):
        if source[one][0].isalnum() and target[other][0].isalnum():
            links.setdefault(other, set()).add(one)
    return Linked(*("en", "de")[::step], source, target, links)


def main(translator: str = "HuggingFaceTB/SmolLM2-135M-Instruct", limit: int = 16, device: str = "auto") -> None:
    """Print a Markdown table for the first sentences of at most 16 tokens, with the human translation forced."""
    model: Any = load_translator(translator, lang="de", device=device)
    with (public_data() / "alignments" / "bicici.en-de.jsonl").open(encoding="utf-8") as file:
        rows = [row for row in map(json.loads, file) if len(row["en"]) <= _LONGEST][:limit]
    print("| Pair | Words | Chosen heads | All heads | Same relative place |\n|---|---|---|---|---|")
    for reverse in (False, True):
        sentences = [one for row in rows if (one := linked(row, reverse)).links]
        seen = look(model.decoder, model.scribe, sentences)
        chosen = [model.decoder.heads.index(head) for head in model.heads.chosen]
        shares = (
            fmean(words[chosen].mean(axis=0).argmax() in links for words, links in seen),
            fmean(words.mean(axis=0).argmax() in links for words, links in seen),
            fmean(
                int((at + 0.5) * len(one.source) / len(one.target)) in links
                for one in sentences
                for at, links in one.links.items()
            ),
        )
        cells = " | ".join(f"{share:.0%}" for share in shares)
        print(f"| {sentences[0].source_lang}-{sentences[0].lang} | {len(seen)} | {cells} |")
    print(f"\n{model.signature}; {model.heads.accuracy:.0%} on its own trial words")


if __name__ == "__main__":
    typer.run(main)
