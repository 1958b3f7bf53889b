"""The builder's scorers. They score every entry, whichever scorers its author chose."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from statistics import fmean
from typing import Any

import numpy as np

from simgym.core.errors import SimgymError
from simgym.evaluation.board.columns import MEASURED
from simgym.evaluation.board.evidence import Evidence
from simgym.evaluation.board.facts import check_claim
from simgym.evaluation.board.options import BoardOptions
from simgym.evaluation.board.submission import Refused, Submission
from simgym.evaluation.comparison import Resamples, corpus_signature, ngram_counts
from simgym.evaluation.report import RESERVED_KEYS
from simgym.metrics import Scorer, load_scorer, score_traces
from simgym.metrics.overlap import Bleu, Chrf
from simgym.runtime.presets import load_preset

_ROUNDING = 1e-3
"""Of a scorer's scale. A model's sums differ between machines and batch sizes."""


@dataclass(frozen=True)
class Judge:
    key: str
    scorer: Scorer

    @property
    def overlap(self) -> Bleu | Chrf | None:
        """BLEU and chrF are published for a corpus, never as a mean over sentences."""
        return inner if isinstance(inner := getattr(self.scorer, "inner", None), Bleu | Chrf) else None

    @property
    def signature(self) -> str:
        return corpus_signature(self.overlap) if self.overlap else self.scorer.signature


@dataclass(frozen=True)
class Marks:
    """One judge's scores of one entry."""

    judge: Judge
    each: list[float]
    counts: list[list[int]] | None

    def draws(self, resamples: Resamples) -> np.ndarray:
        if self.judge.overlap and self.counts:
            return resamples.corpus(self.judge.overlap, self.counts)
        return resamples.mean(self.each)


def load_judges(options: BoardOptions, lang: str) -> list[Judge]:
    """Those that the builder chose, in that order, and then BLEU and chrF."""
    chosen = [*(options.quality or load_preset(options.preset).quality), "bleu", "chrf"]
    scorers = [load_scorer(spec, lang=lang, device=options.device, cache=options.cache) for spec in chosen]
    keys = {scorer.signature: scorer.name for scorer in scorers[-2:]}
    judges: dict[str, Judge] = {}
    for scorer in scorers:
        taken = {*RESERVED_KEYS, *MEASURED, *keys.values()}
        names = (scorer.name if copy == 1 else f"{scorer.name}_{copy}" for copy in count(1))
        key = keys.setdefault(scorer.signature, next(name for name in names if name not in taken))
        judges.setdefault(key, Judge(key, scorer))
    return list(judges.values())


def mark(judge: Judge, evidence: Evidence) -> Marks:
    def score() -> list[Any]:
        traces = evidence.traces
        try:
            each = score_traces(judge.scorer, traces)
        except SimgymError as error:
            raise SimgymError(f"{error} (While scoring {evidence.folder}.)") from error
        return [each, judge.overlap and ngram_counts(judge.overlap, traces)]

    # A plain function's signature misses its closure, its imports and any weights that it reads.
    if not getattr(getattr(judge.scorer, "inner", judge.scorer), "signature", None):
        return Marks(judge, *score())
    return Marks(judge, *evidence.remembered("scores", [judge.scorer.signature], score))


def check_marks(submission: Submission, marks: Sequence[Marks]) -> list[str]:
    """Refuses a claim under a judge's signature that the judge does not bear out. Returns the claims left unchecked."""
    claimed = submission.scores
    unchecked = []
    for key in claimed["scorers"]:
        own = next((one for one in marks if one.judge.signature == claimed["signature"].get(key)), None)
        if own is None and key not in ("bleu", "chrf"):
            unchecked.append(key)
        elif own is not None and own.judge.overlap:
            check_claim(key, claimed.get(key), float(own.draws(Resamples(len(own.each), 0))[0]))
        elif own is not None:
            check_claim(key, claimed.get(key), fmean(own.each), _ROUNDING * own.judge.scorer.maximum)
    return unchecked + (["reward"] if "reward" in claimed else [])


def usable(judges: Sequence[Judge], has_references: bool) -> list[Judge]:
    if kept := [judge for judge in judges if has_references or not judge.scorer.needs_reference]:
        return kept
    raise Refused("corpus", "Its corpus lacks references, and the board has no scorer that can do without them.")
