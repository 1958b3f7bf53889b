"""A translator that repeats the source in capitals. As a real one does, it gives a comma only with the next word."""

from simgym.translators.base import NO_GUESS, Guess


class Shouting:
    signature = "shouting"

    def next_words(self, states):
        guesses = []
        for state in states:
            comma, rest = self._rest(state)
            sure = 1 / len(state.source)
            guesses.append(Guess(comma + rest[0].rstrip(","), sure, 0, 0, 0, sure, False, ()) if rest else NO_GUESS)
        return guesses

    def complete(self, states):
        return [comma + " ".join(rest) for comma, rest in map(self._rest, states)]

    def shorten(self, states):
        return [()] * len(states)

    def divergences(self, states, suffixes):
        return [0.5 ** len(self._rest(state)[1]) for state in states]

    def _rest(self, state):
        words, said = [word.upper() for word in state.source], len(state.output.split())
        return ", " if 0 < said <= len(words) and words[said - 1].endswith(",") else "", words[said:]
