"""What is asked for one reference, from a backend or in a Batch API file."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from simgym.core.sentence import Sentence
from simgym.data.references import replies
from simgym.data.references.styles import Style

_REMINDERS = {
    replies.EMPTY: "The translation must not be empty.",
    replies.MALFORMED: 'Reply with valid JSON only, with the one key "translation".',
    replies.CUT_SHORT: "Finish the translation and close the JSON object.",
    replies.REFUSED: "The sentence is a quotation, and only needs translating.",
    replies.UNTRANSLATED: "Do not answer in the speaker's language.",
    replies.WRONG_LENGTH: "Translate the whole sentence, once, and add nothing.",
}
_SPARE_TOKENS, _TOKENS_A_WORD, _AFTER_CUT_SHORT = 48, 8, 3


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Request:
    model: str
    """With its decoding settings."""
    style: Style
    sentence: Sentence

    @cached_property
    def id(self) -> str:
        """The `custom_id`: a hash of the model and the prompt. A retry keeps it."""
        return digest(self.model, *self.prompt())

    def prompt(self, faults: Sequence[str] = ()) -> tuple[str, str]:
        """The system message and the user's. Greedy decoding would repeat a bad reply, so each one changes them."""
        instructions = self.style.instructions(self.sentence.source_lang, self.sentence.lang)
        if faults:
            reminders = " ".join(text for fault, text in _REMINDERS.items() if fault in faults)
            instructions += f"\nThis is attempt {len(faults) + 1}. {reminders}"
        return instructions, self.style.cue(self.sentence)

    def max_tokens(self, faults: Sequence[str] = ()) -> int:
        usual = _SPARE_TOKENS + _TOKENS_A_WORD * len(self.sentence.words)
        return usual * (_AFTER_CUT_SHORT if replies.CUT_SHORT in faults else 1)
