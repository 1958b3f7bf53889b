"""The styles in which references are written, and the prompt of each."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

from simgym.core.actions import Action
from simgym.core.sentence import Sentence
from simgym.llm.languages import language_name

_NAMES = {
    Action.SENTENCE_CUT: "cut",
    Action.DROP: "drop",
    Action.PARTIAL_SUMMARIZATION: "summary",
    Action.PRONOMINALIZATION: "pronoun",
}
_RULES = {
    Action.SENTENCE_CUT: "Split a long or tangled sentence, at a relative clause or an aside, into short grammatical "
    "sentences. Add the punctuation and connectives that they need.",
    Action.DROP: "Leave out fillers, false starts, repeated words, and words that the speaker then corrects. Leave out "
    "nothing that informs.",
    Action.PARTIAL_SUMMARIZATION: "Merge phrases or clauses that say much the same. Keep the meaning and the tone, "
    "such as doubt or politeness.",
    Action.PRONOMINALIZATION: "Use a pronoun for a noun phrase that has been said already, if no listener could "
    "mistake what it stands for.",
}
_SALAMI = (
    "Use the salami technique. Slice the sentence into the shortest pieces that can each be understood without what "
    "follows. Translate the pieces one by one, in the order in which they are spoken, and join them with as few added "
    "words as make them flow. Never move words from one piece into another. Leave nothing out."
)
_CONTEXT_SENTENCES = 2


@dataclass(frozen=True)
class Style:
    """With no actions, it is a complete translation in the speaker's word order: the baseline of a sweep."""

    actions: frozenset[Action] = frozenset()
    salami: bool = False

    @classmethod
    def of(cls, actions: Iterable[Action]) -> "Style":
        return cls(frozenset(_NAMES).intersection(actions))

    @property
    def name(self) -> str:
        return "salami" if self.salami else "+".join(_NAMES[one] for one in sorted(self.actions)) or "none"

    def instructions(self, source_lang: str, lang: str) -> str:
        source, target = language_name(source_lang), language_name(lang)
        if self.salami:
            rules = [_SALAMI]
        elif self.actions:
            rules = [
                "You may use these techniques, each only where it clearly helps:",
                *(f"- {_RULES[one]}" for one in sorted(self.actions)),
                "Use no other: apart from them, do not split, shorten, leave out or add anything.",
            ]
        else:
            rules = ["Do not split, shorten, leave out or add anything."]
        return "\n".join(
            [
                f"You are a simultaneous interpreter from {source} into {target}. Translate the speaker's sentence as "
                f"you would say it while it is being spoken: keep to its word order as far as {target} grammar allows, "
                "and keep every fact, name and number.",
                *rules,
                f'Reply with one JSON object and nothing else: {{"translation": "<the {target} text>"}}',
            ]
        )

    def cue(self, sentence: Sentence) -> str:
        """Only pronouns need the sentences before. Without them, equal sentences make one request."""
        earlier = sentence.context[-_CONTEXT_SENTENCES:] if Action.PRONOMINALIZATION in self.actions else ()
        said = f"Said before, not to be translated: {' '.join(earlier)}\n" if earlier else ""
        return f"{said}Translate into {language_name(sentence.lang)}: {sentence.source}"


SALAMI = Style(salami=True)
COMBINATIONS = tuple(Style.of(chosen) for size in range(len(_NAMES) + 1) for chosen in combinations(_NAMES, size))
