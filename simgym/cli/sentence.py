"""The one sentence that a command works on."""

from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence


def chosen_sentence(data: str, index: int, text: str | None, *, lang: str, source_lang: str) -> Sentence:
    """That of --text, or else the one at --index in --data."""
    from simgym.data import load_corpus

    given = data if text is None else [Sentence.from_text(text, lang=lang, source_lang=source_lang)]
    corpus = load_corpus(given, lang=lang, source_lang=source_lang)
    if index >= len(corpus):
        raise SimgymError(f"There is no sentence {index}: '{corpus.name}' has {len(corpus)}, counted from 0.")
    return corpus[index]
