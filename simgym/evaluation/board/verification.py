"""Every check of one entry, and the track that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

from simgym.core.errors import SimgymError, unknown
from simgym.envs import TEXT_ENV_ID
from simgym.envs.agents import AGENT
from simgym.evaluation.board.corpora import Corpora, Identity
from simgym.evaluation.board.evidence import Evidence
from simgym.evaluation.board.facts import Facts, check_claims, establish, stated_actions
from simgym.evaluation.board.judges import Marks, check_marks, load_judges, mark, usable
from simgym.evaluation.board.model import Badge, Track
from simgym.evaluation.board.options import BoardOptions
from simgym.evaluation.board.regeneration import Regenerated, Translators, regenerate, tolerated
from simgym.evaluation.board.submission import Refused, Submission, printable, unquoted
from simgym.evaluation.board.unread import UnreadWords
from simgym.translators import Translator
from simgym.translators.base import is_causal

_MOST_NOTES = 12


@dataclass(frozen=True)
class Verified:
    submission: Submission
    digest: str
    facts: Facts
    corpus: Identity
    marks: Sequence[Marks]
    track: Track
    badges: tuple[Badge, ...]
    notes: tuple[str, ...]
    lacked_translator: bool
    """It names a translator that the builder does not have."""


class Verifier:
    """Holds the builder's corpora, scorers, translators and policies."""

    def __init__(self, options: BoardOptions, submissions: Sequence[Submission]) -> None:
        self._options = options
        pairs = {submission.languages for submission in submissions}
        self._corpora = Corpora(options, pairs)
        self._unread = UnreadWords(options, (submission.signature.policy for submission in submissions))
        self._judges = cache(partial(load_judges, options))
        if submissions:
            keys = [judge.key for judge in self._judges(submissions[0].languages[1])]
            if options.rank_by not in (None, *keys):
                raise SimgymError(f"--rank-by: {unknown('scorer', str(options.rank_by), keys)} --quality adds one.")
        self._translators = Translators(options, pairs)

    def verify(self, submission: Submission) -> Verified:
        """Raises `Refused`. The cheap checks come first."""
        evidence, signed = Evidence(submission.found.path, self._options.cache), submission.signature
        facts = establish(submission, evidence)
        corpus = self._corpora.identify(submission)
        check_claims(submission, facts)
        judges = usable(self._judges(submission.languages[1]), facts.has_references)
        marks = [mark(judge, evidence) for judge in judges]
        unchecked = check_marks(submission, marks)

        is_agent = signed.env == TEXT_ENV_ID or signed.translator.partition(":")[0] == AGENT
        translator = None if is_agent else self._translators.find(signed.translator, submission.languages)
        regenerated = self._regenerated(submission, evidence, translator, is_agent)
        unread = self._unread.test(submission, facts, evidence, translator)
        causal = (
            signed.causal
            and not evidence.marked_non_causal
            and facts.clock["mode"] != "paper"
            and not signed.translator.startswith("reference:")
            and is_causal(translator)
            and unread.state != "failed"
        )
        track = Track.NON_CAUSAL if not causal else Track.OPEN if translator is None else Track.FIXED
        badges = (_replayed(corpus, submission), regenerated, unread, *_held_out(submission))
        notes, lacked = _notes(submission, unchecked), translator is None and not is_agent
        return Verified(submission, evidence.digest, facts, corpus, marks, track, badges, notes, lacked)

    def _regenerated(
        self, submission: Submission, evidence: Evidence, translator: Translator | None, is_agent: bool
    ) -> Badge:
        if translator is None:
            why = "The system writes its own text." if is_agent else "The board's builder did not have its translator."
            return Badge("regenerated", "Text not regenerated", "not-run", why)
        actions, size = stated_actions(submission), self._options.sample

        def run() -> Regenerated:
            try:
                return regenerate(evidence.traces, translator, actions, size)
            except SimgymError as error:
                raise Refused("text", f"The translator cannot make its moves: {unquoted(str(error))}") from error

        settings = [translator.signature, sorted(actions), size]
        checked, moves, differing = result = Regenerated(*evidence.remembered("regeneration", settings, run))
        if differing and not tolerated(evidence.traces, result, self._options.tolerance):
            sentence, step = differing[0]
            raise Refused(
                "text",
                f"Pasted text or edits: {len(differing)} of {checked} regenerated moves are not what the translator "
                f"gives. The first is step {step + 1} of sentence {sentence + 1}.",
            )
        outcome = f"{len(differing)} differed, which the board tolerates" if differing else "all were the same"
        detail = f"{checked} of its {moves} moves besides READ were made again, and {outcome}."
        return Badge("regenerated", "Text regenerated", "passed", detail)


def _notes(submission: Submission, unchecked: Sequence[str]) -> tuple[str, ...]:
    notes = [f"Rewarded with {', '.join(sorted(submission.rewarded_with))}."] if submission.rewarded_with else []
    if unchecked:
        notes.append(f"Not recomputed, and not shown: its own {', '.join(unchecked)}.")
    notes += [f"The entry says: {note}" for note in submission.notes[:_MOST_NOTES]]
    return tuple(printable(note, 400) for note in notes)


def _replayed(corpus: Identity, submission: Submission) -> Badge:
    detail = f"All {submission.sentences} sentences were replayed and scored anew. "
    detail += "They match the builder's corpus." if corpus.checked else "The builder had no copy of the corpus."
    return Badge("replayed", "Replayed", "passed", detail)


def _held_out(submission: Submission) -> list[Badge]:
    if (trained_on := submission.training.data) is None:
        return []
    if trained_on == submission.signature.data:
        return [Badge("held-out", "Trained on this corpus", "failed", "These are not held-out scores.")]
    detail = "Its own record of its training corpus has another hash, but the two may share any or all sentences."
    return [Badge("held-out", "Not known to be held out", "not-run", detail)]
