"""The unread-words test on a board. It runs the policies that the builder names, and no others."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from simgym.core.errors import SimgymError
from simgym.envs.agents import NoTranslator, Stage, prepare, writes_text
from simgym.evaluation.board.evidence import Evidence
from simgym.evaluation.board.facts import Facts, stated_actions
from simgym.evaluation.board.model import Badge
from simgym.evaluation.board.options import BoardOptions
from simgym.evaluation.board.submission import Refused, Submission
from simgym.evaluation.peeking import Unrepeatable, played_otherwise, unread_words_test
from simgym.evaluation.runner import signed_policy
from simgym.evaluation.sweep import expand_all
from simgym.policies import Policy, load_policy
from simgym.translators import Translator

KEY = "unread-words"


@dataclass
class _Runnable:
    policy: Policy
    stage: Stage

    @cached_property
    def prepared(self) -> NoTranslator:
        return prepare(self.policy, self.stage)


class UnreadWords:
    """A policy's result goes to the entries that have its signature, which covers its code or weights."""

    def __init__(self, options: BoardOptions, signatures: Iterable[str]) -> None:
        self._options = options
        self._policies: dict[str, _Runnable] = {}
        stage = Stage(options.agent_model, str(options.preset), options.device, options.cache)
        entered = set(signatures)
        for spec in expand_all(options.unread_words) if options.unread_words else ():
            policy = load_policy(spec)
            if (signed := signed_policy(spec, policy)) not in entered:
                raise SimgymError(
                    f"--unread-words {spec}: no entry has the policy {signed}. "
                    "Give the spec that the entry was run with, and the same code or weights."
                )
            self._policies[signed] = _Runnable(policy, stage)

    def test(self, submission: Submission, facts: Facts, evidence: Evidence, translator: Translator | None) -> Badge:
        """`translator` is the builder's with the entry's signature, if there is one."""
        signed, options = submission.signature, self._options
        if (runnable := self._policies.get(signed.policy)) is None:
            return _not_run("The board's builder did not run this policy.")
        if facts.clock["computation_aware"]:
            return _not_run("Moves under a computation-aware clock do not repeat.")
        writer = runnable.prepared if writes_text(runnable.policy) else translator
        if writer is None or writer.signature != signed.translator:
            return _not_run("The board's builder did not have this entry's model.")
        actions = stated_actions(submission)

        def run() -> Sequence[int] | None:
            usable = [trace for trace in evidence.traces if len(trace.sentence.words) > 1]
            if not (traces := random.SystemRandom().sample(usable, min(len(usable), options.unread_sentences))):
                return None
            sentences = [trace.sentence for trace in traces]
            try:
                peeks = unread_words_test(runnable.policy, sentences, writer, clock=traces[0].clock, actions=actions)
            except Unrepeatable:
                return None
            peeked = len({peek.sentence for peek in peeks})
            return len(traces), peeked, len(played_otherwise(runnable.policy, traces, writer, actions))

        settings = [signed.policy, signed.translator, sorted(actions), options.unread_sentences]
        if (result := evidence.remembered(KEY, settings, run)) is None:
            return _not_run("The policy does not repeat its own moves, or no sentence has two words.")
        tried, peeked, otherwise = result
        if peeked:
            detail = f"Run by the board's builder: in {peeked} of {tried} sentences, unread words changed a move."
            return Badge(KEY, "Failed the unread-words test", "failed", detail)
        if otherwise and not options.tolerance:
            raise Refused(
                "moves", f"The policy that it names plays {otherwise} of {tried} sampled sentences otherwise."
            )
        if otherwise:
            return _not_run(f"Here the policy played {otherwise} of {tried} sentences otherwise than in the entry.")
        detail = (
            f"Run by the board's builder on {tried} random sentences, where the policy also made the entry's moves."
        )
        return Badge(KEY, "Passed the unread-words test", "passed", detail)


def _not_run(why: str) -> Badge:
    return Badge(KEY, "No unread-words test", "not-run", why)
