"""A template for a new policy. Copy it, change the rule, and run it:

simgym eval --policy policies/template.py:Confident:threshold=0.6 --data sample:test --lang de

docs/leaderboard.md takes it from there to a leaderboard.
"""

from dataclasses import dataclass

from simgym import Action
from simgym.envs.turns import Turns


@dataclass(frozen=True)
class Confident:
    """Drops what is proposed, and writes when the translator is sure of its next word."""

    threshold: float = 0.5

    def __call__(self, turns: Turns) -> list[Action]:
        actions = []
        for view, proposed, guess in zip(turns.views, turns.proposals, turns.guesses(), strict=True):
            if proposed.drop:
                actions.append(Action.DROP)
            elif view.source_ended or (guess.word_prob >= self.threshold and not guess.is_last):
                actions.append(Action.WRITE)
            else:
                actions.append(Action.READ)
        return actions
