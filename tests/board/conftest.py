import json
import shutil
from functools import partial
from types import SimpleNamespace

import pytest

from simgym.evaluation.board.build import build_board
from simgym.evaluation.runner import evaluate

PARTS = '''
from simgym import Action, Move
from simgym.translators import Guess


class Copier:
    """Copies the source, and gets the last word that it has heard wrong: so waiting pays."""

    signature = "copier"

    def rest(self, state):
        return list(state.source[len(state.output.split()) :])

    def next_words(self, states):
        words = [rest[0] if len(rest) > 1 else "x" * len(rest) for rest in map(self.rest, states)]
        return [Guess(word, 1.0, 0.0, 0.0, 0.0, 1.0, False, ()) for word in words]

    def complete(self, states):
        return [" ".join(self.rest(state)) for state in states]

    def shorten(self, states):
        return [() for _ in states]

    def divergences(self, states, suffixes):
        return [0.5 ** len(self.rest(state)) for state in states]


class Other(Copier):
    signature = "other"


class Echo:
    writes_text = True

    def __call__(self, turns):
        return [
            Move(Action.WRITE, " ".join(view.words), final=True) if view.source_ended else Move(Action.READ)
            for view in turns.views
        ]


class Oracle:
    causal = False

    def __call__(self, turns):
        return [Action.WRITE if len(sentence.words) > 5 else Action.READ for sentence in turns.sentences]


def paster(turns):
    """Says a text of its own at the end of one sentence."""
    for row, view in enumerate(turns.views):
        if view.source_ended and view.words[0] == "Sentence7":
            turns.dictated[row] = Move(Action.WRITE, "Sentence7 says that Anna did not buy 17 lamps.", final=True)
    return [Action.READ] * len(turns)


def length(sources, hypotheses, references):
    return [len(text) / 100 for text in hypotheses]
'''
ROWS = [
    {"source": source, "reference": source.replace("bought", "did not buy"), "talk": f"talk{at // 6}"}
    for at in range(12)
    for source in [f"Sentence{at} says that Anna bought {at + 10} {'very ' * (at % 3)}lamps."]
]


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    """A small corpus, parts that need no model, and ways to make runs and boards of them."""
    folder = tmp_path_factory.mktemp("bench")
    (parts := folder / "parts.py").write_text(PARTS)
    (data := folder / "lamps.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    common = {"translator": f"{parts}:Copier", "quality": "chrf", "device": "cpu"}

    def run(out, policy="wait-k:k=2", data=data, **options):
        spec = f"{parts}:{policy}" if policy in ("Echo", "Oracle", "paster") else policy
        evaluate(spec, data, out=out, **{"lang": "de", **common, **options})
        return out

    honest = run(folder / "honest", quality=["chrf", f"{parts}:length"])
    return SimpleNamespace(
        parts=parts,
        data=data,
        run=run,
        copy=partial(shutil.copytree, honest),
        board=partial(build_board, **common, resamples=200),
        arguments=["--translator", common["translator"], "--quality", "chrf", "--resamples", 100, "--device", "cpu"],
    )
