"""Word alignment for a model without cross-attention: the few heads that look at the word being translated.

They are found on model-written sentences with known links, and then tried on others.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from simgym.core.text import CHARACTER_LANGUAGES
from simgym.llm.scribe import Scribe
from simgym.llm.watching import Head, WatchedDecoder
from simgym.translators.base import State
from simgym.translators.causal_prompt import Prompt, Prompter

_HEADS = 8
# A number is the place of the source word that a word translates. No word has a twin that could be copied.
_TO_CHOOSE = (
    ("en", "de", "Yesterday my brother bought a red house.", "Gestern0 hat mein1 Bruder2 ein4 rotes5 Haus6 gekauft3"),
    ("en", "fr", "The black cat often drinks cold water.", "Le chat2 noir1 boit4 souvent3 de l'eau6 froide5"),
    ("de", "en", "Heute hat unser Lehrer zwei Bücher gelesen.", "Our2 teacher3 read6 two4 books5 today0"),
    ("es", "en", "Mi madre quiere una mesa blanca y pequeña.", "My0 mother1 wants2 a3 small7 white5 table4"),
    ("en", "zh", "We eat apples at school every day.", "我们0 每天5 在3 学校4 吃1 苹果2"),
)
_TO_TRY = (
    ("en", "es", "The old woman sells green cars here.", "La mujer2 vieja1 vende3 coches5 verdes4 aquí6"),
    ("fr", "en", "Les enfants aiment le vin rouge et les chiens.", "The children1 like2 red5 wine4 and6 dogs8"),
    ("en", "de", "Tomorrow we must write three long letters.", "Morgen0 müssen2 wir1 drei4 lange5 Briefe6 schreiben3"),
)


class Heads(NamedTuple):
    chosen: tuple[Head, ...]
    accuracy: float
    """The share of the words to try whose source word gets the most attention. Chance gives about 0.14."""


class Linked(NamedTuple):
    source_lang: str
    lang: str
    source: tuple[str, ...]
    target: tuple[str, ...]
    links: Mapping[int, set[int]]
    """For some target words, the source words that they translate."""


def find_heads(decoder: WatchedDecoder, scribe: Scribe, given: Sequence[Head] = ()) -> Heads:
    """The heads with the most attention on the linked words, or those `given`."""
    if not given:
        seen = look(decoder, scribe, [_linked(*one) for one in _TO_CHOOSE])
        shares = np.mean([words[:, list(linked)].sum(axis=1) for words, linked in seen], axis=0)
        given = sorted(decoder.heads[at] for at in np.argsort(-shares, kind="stable")[:_HEADS])
    seen = look(decoder, scribe, [_linked(*one) for one in _TO_TRY], given)
    hits = [words.mean(axis=0).argmax() in linked for words, linked in seen]
    return Heads(tuple(given), round(float(np.mean(hits)), 3))


def on_words(weights: np.ndarray, prompt: Prompt, words: int) -> np.ndarray:
    """Attention on a prompt's tokens, along the last axis, summed for each source word."""
    on_source = weights[..., prompt.source_at : prompt.source_at + len(prompt.word_of)]
    return on_source @ np.equal.outer(prompt.word_of, np.arange(words))


def look(
    decoder: WatchedDecoder, scribe: Scribe, sentences: Sequence[Linked], heads: Sequence[Head] = ()
) -> list[tuple[np.ndarray, set[int]]]:
    """For each linked word: `[heads, source words]` just before it is written, and its links. By default, all heads."""
    prompter = cache(partial(Prompter, scribe))
    found = []
    for start in range(0, len(sentences), decoder.size):
        batch = sentences[start : start + decoder.size]
        cases = [_cases(prompter(one.source_lang, one.lang), one) for one in batch]
        slots = decoder.place([own[0][0].tokens for own in cases])
        for step in range(max(map(len, cases))):
            going = {slot: own[step] for slot, own in zip(slots, cases, strict=True) if step < len(own)}
            decoder.logits(list(going), [prompt.tokens for prompt, _ in going.values()])
            weights = decoder.attention(heads or decoder.heads).cpu().numpy()
            for row, (prompt, linked) in zip(weights, going.values(), strict=True):
                found.append((on_words(row, prompt, prompt.word_of[-1] + 1), linked))
    return found


def _cases(prompter: Prompter, one: Linked) -> list[tuple[Prompt, set[int]]]:
    joiner = "" if one.lang in CHARACTER_LANGUAGES else " "
    return [(prompter(State(one.source, joiner.join(one.target[:at]))), one.links[at]) for at in sorted(one.links)]


def _linked(source_lang: str, lang: str, source: str, translation: str) -> Linked:
    words, links = zip(*re.findall(r"([^\s\d]+)(\d*)", translation), strict=True)
    numbered = {at: {int(link)} for at, link in enumerate(links) if link}
    return Linked(source_lang, lang, tuple(source.split()), words, numbered)
