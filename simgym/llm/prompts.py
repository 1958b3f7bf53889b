"""The wording of the prompted agents. It has no placeholder such as <text>, because a small model copies them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from simgym.core.actions import Action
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
SALAMI = (
    "Use the salami technique: slice the sentence into short segments that each make sense alone, translate each as "
    "soon as it is complete, and link them with connectives instead of reordering them."
)
TRANSLATION = "TRANSLATION:"
"""In a single-shot reply, this starts the last line."""
_CONTEXT_SENTENCES = 2


class Task(NamedTuple):
    source_lang: str
    lang: str
    actions: Collection[Action]
    salami: bool = False


def word_by_word(task: Task, repeats: bool = False) -> str:
    source, target = language_name(task.source_lang), language_name(task.lang)
    message = "what the speaker has said so far" if repeats else "what the speaker says next"
    return _lines(
        f"You are a simultaneous interpreter from {source} into {target}. Each message is {message}. "
        "Answer it with exactly one move, on one line.",
        *_moves(task),
        f"After a DROP you get {GO_ON}, and move again." if Action.DROP in task.actions else "",
        f"{END} marks the end of the sentence. Then WRITE all that is left of its {target} translation.",
    )


def single_shot(task: Task, k: int = 1, explain: bool = False) -> str:
    source, target = language_name(task.source_lang), language_name(task.lang)
    return _lines(
        f"You are a simultaneous interpreter from {source} into {target}. You get a whole sentence with its words "
        "numbered. Go through it as if you heard one word at a time, and choose a move at each word.",
        *_moves(task),
        f"Only READ before word {k}, unless the sentence ends there." if k > 1 else "",
        "Give one line for each word: its number, a full stop, the word, =>, and the move. After a DROP, a second "
        "line may give another move for the same word. At the last word, WRITE all that is left.",
        "Under each move, add a line that starts with Why: and gives your reason." if explain else "",
        f"End with all the {target} that you wrote, on one line that starts with {TRANSLATION}",
    )


def numbered(source: str, words: Sequence[str]) -> str:
    """A single-shot question."""
    return _lines(source, " ".join(f"{number}. {word}" for number, word in enumerate(words, start=1)))


def only_translation(source: str, lang: str) -> str:
    """The question after a single-shot reply that cannot be played."""
    return f"Answer on one line that starts with {TRANSLATION}\nTranslate into {language_name(lang)}: {source}"


def plan(steps: Iterable[tuple[str, str]], translation: str) -> str:
    """A single-shot reply, from each word and its move."""
    lines = (f"{number}. {word} => {move}" for number, (word, move) in enumerate(steps, start=1))
    return _lines(*lines, f"{TRANSLATION} {translation}")


def statistics(figures: Mapping[Action, tuple[float, float]]) -> str:
    """Each action's BLEU, and its AL in seconds."""
    if not figures:
        return ""
    return _lines(
        "On a development set, allowing each move gave this quality (BLEU, higher is better) and lag (AL, lower is "
        "better):",
        *(f"{action.name}: BLEU {bleu:.2f}, AL {al_s:.3f} s" for action, (bleu, al_s) in sorted(figures.items())),
        "Choose your moves by these figures: prefer those that lower the lag and keep the quality.",
    )


def pairs(task: Task, examples: Iterable[tuple[str, str]]) -> str:
    source, target = language_name(task.source_lang), language_name(task.lang)
    shown = [f"{source}: {heard}\n{target}: {said}" for heard, said in examples]
    return _lines("Translate in the manner of these examples.", *shown) if shown else ""


def context(earlier: Sequence[str]) -> str:
    """What a pronoun may refer to."""
    said = " ".join(earlier[-_CONTEXT_SENTENCES:])
    return said and f"The speaker said this before, and it has been translated already: {said}"


def _moves(task: Task) -> list[str]:
    source, target = language_name(task.source_lang), language_name(task.lang)
    dropped = f", or after DROP the {source} words to leave out" if Action.DROP in task.actions else ""
    return [
        *(f"- {action.name} means: {MEANINGS[action]}." for action in sorted(task.actions)),
        f"READ stands alone. After any other move, put a colon and your {target} words{dropped}.",
        "What you have said is final: never repeat or correct it. Keep close to the speaker's word order, and speak "
        "as soon as the meaning is safe. Never guess at words that you have not heard.",
        SALAMI if task.salami else "",
    ]


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))
