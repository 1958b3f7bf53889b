"""The scorers and the reward of an evaluation."""

from collections.abc import Mapping, Sequence
from typing import Any

from simgym.core.errors import SimgymError
from simgym.core.trace import Trace
from simgym.data import Corpus
from simgym.evaluation.options import Options
from simgym.evaluation.report import reference_free, report
from simgym.evaluation.rescoring import add_reward
from simgym.metrics import load_scorer
from simgym.rewards import load_reward
from simgym.runtime.devices import resolve_device


class Scoring:
    """Make it before any sentence is played, so that a scorer that cannot load wastes no run."""

    def __init__(self, options: Options, corpus: Corpus) -> None:
        # The machine that scores may lack the device that a cluster's workers have.
        device = "auto" if options.ray and options.device != "cpu" else options.device
        if device != "auto":
            resolve_device(device)
        specs = options.chosen_scorers()
        self.scorers = [load_scorer(spec, lang=corpus.lang, device=device, cache=options.cache) for spec in specs]
        self.reward = None if options.reward is None else load_reward(options.reward, scorer=self.scorers[0])
        self._notes: list[str] = []
        needy = [scorer for scorer in self.scorers if scorer.needs_reference and not corpus.has_references]
        if needy and options.quality:
            raise SimgymError(
                f"The scorer '{needy[0].name}' needs references, and {corpus.name} lacks them. "
                "Leave --quality out, or choose a reference-free scorer such as comet-kiwi."
            )
        if needy:
            self.scorers, self._notes = reference_free(self.scorers)

    @property
    def signature(self) -> dict[str, str]:
        """Its part of the signature in `run.json`."""
        reward = {} if self.reward is None else {"reward": self.reward.signature}
        return reward | {"quality": " ".join(scorer.signature for scorer in self.scorers)}

    def __call__(self, traces: Sequence[Trace], signature: Mapping[str, Any]) -> dict[str, Any]:
        """The report. `signature` is the run's."""
        played = {key: signature[key] for key in ("env", "actions", "policy", "translator", "causal")}
        scores = report(traces, self.scorers, signature=played)
        scores["notes"] += self._notes
        if self.reward is not None:
            add_reward(scores, traces, self.reward)
        return scores
