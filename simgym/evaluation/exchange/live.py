"""A policy that is handed the source word by word, as other tools hand it to their agents."""

from typing import Any

from simgym.core.actions import Action
from simgym.core.clock import Clock, estimate_word_ends
from simgym.core.episode import READ, Episode
from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.core.text import CHARACTER_LANGUAGES, language
from simgym.envs.agents import Stage, prepare, writes_text
from simgym.envs.turns import Turns, action_set
from simgym.evaluation.options import Options
from simgym.policies import load_policy
from simgym.runtime.clocks import load_clock
from simgym.translators import load_translator
from simgym.translators.base import is_causal

_UNHEARD = "?"
"""Stands for the rest of a sentence that has not ended. No view shows it."""


class LivePolicy:
    """It plays through the rulebook as in `simgym eval` on a corpus with no times and no talks."""

    def __init__(self, policy: Any, options: Options) -> None:
        self.source_lang, self.lang = language(options.source_lang), language(options.lang)
        self._policy, self._actions = load_policy(policy), action_set(options.actions)
        self._clock: Clock = load_clock(options.clock)
        if self._clock.computation_aware:
            raise SimgymError("Computation time is measured by `simgym eval` only.")
        if writes_text(self._policy):
            stage = Stage(options.translator, str(options.preset), options.device, options.cache)
            self._translator: Any = prepare(self._policy, stage)
        else:
            self._translator = load_translator(
                options.chosen_translator(self.source_lang, self.lang),
                lang=self.lang,
                source_lang=self.source_lang,
                device=options.device,
                cache=options.cache,
            )
        if not (is_causal(self._policy) and is_causal(self._translator) and self._clock.mode == "causal"):
            raise SimgymError("The policy, the translator or the clock uses unheard words, so it cannot play live.")
        self.reset()

    def reset(self) -> None:
        """Start a new sentence."""
        self._words: tuple[str, ...] = ()
        self._episode: Episode | None = None
        self._given = 0

    def hear(self, word: str, *, last: bool) -> str:
        """All that the policy commits before it asks for another word."""
        self._words += (word,)
        words = self._words if last else (*self._words, _UNHEARD)
        sentence = Sentence(words, estimate_word_ends(words, self.source_lang), "", self.source_lang, self.lang)
        if self._episode is None:
            self._episode = Episode(sentence, self._clock)
        else:
            self._episode.sentence = sentence
            self._episode.apply(READ)
        episode = self._episode
        while not episode.done:
            turns = Turns.of([episode], self._translator, self._actions, self._policy)
            [(move, asked)] = turns.moves(self._policy(turns))
            if episode.copy().apply(move).move.action is Action.READ:
                break
            episode.apply(move, asked=asked)
        return self._new_text(episode.view.output, last)

    def _new_text(self, output: str, last: bool) -> str:
        new = output[self._given :]
        if self._given and self.lang not in CHARACTER_LANGUAGES and not new.startswith(" "):
            # A mark for a word that is already out. As a word of its own it would count in the latency, and lower it.
            marks, _, rest = new.partition(" ")
            if not (rest or last):
                return ""
            new = marks + rest
        self._given = len(output)
        return new.strip()
