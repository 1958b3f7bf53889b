"""The instructions of the prompted agent."""

from collections.abc import Collection

from simgym.core.actions import Action
from simgym.core.view import View
from simgym.llm.dialects import END, GO_ON
from simgym.llm.languages import language_name

MEANINGS = {
    Action.READ: "say nothing, and wait for the next word",
    Action.WRITE: "say the next part of the translation",
    Action.SENTENCE_CUT: "finish what you have heard as a sentence of its own, when the source is long or tangled",
    Action.DROP: "leave out a filler, a false start, a repetition, or words that the speaker has corrected",
    Action.PARTIAL_SUMMARIZATION: "say a wordy or redundant stretch more briefly, with its meaning and tone intact",
    Action.PRONOMINALIZATION: "say the next part with a pronoun for a repeated noun phrase, if no one could mistake it",
}
_CONTEXT_SENTENCES = 2


def word_by_word(view: View, actions: Collection[Action]) -> str:
    source, target = language_name(view.source_lang), language_name(view.lang)
    shapes = {Action.READ: "", Action.DROP: f": <{source} words>"}
    moves = [f"{one.name}{shapes.get(one, f': <{target} text>')} - {MEANINGS[one]}." for one in sorted(actions)]
    return "\n".join(
        [
            f"You are a simultaneous interpreter from {source} into {target}. Each message is the next word of one "
            "sentence. Answer it with exactly one of these moves, on one line, and with nothing else:",
            *moves,
            "What you have said is final: never repeat or correct it. Keep close to the speaker's word order, and "
            "speak as soon as the meaning is safe. Never guess at words that you have not heard.",
            *[f"After a DROP you get {GO_ON}, and move again."] * (Action.DROP in actions),
            f"{END} marks the last word. Then say all that is left of the translation.",
        ]
    )


def context(view: View) -> str:
    """What a pronoun may refer to."""
    earlier = " ".join(view.context[-_CONTEXT_SENTENCES:])
    return earlier and f"The speaker said this before, and it has been translated already: {earlier}"
