"""What SFT teaches: the dialogue of an agent that plays aligned references, or the moves of stored traces."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any

from simgym.alignment import WAIT, AlignedPair
from simgym.alignment.words import join_target
from simgym.core.actions import Action, Move
from simgym.core.episode import READ, Episode
from simgym.core.sentence import Sentence
from simgym.core.trace import Trace
from simgym.envs.turns import ALL_ACTIONS
from simgym.llm import Dialogue
from simgym.llm.dialects import LAYOUTS
from simgym.llm.scribe import Scribe
from simgym.policies.agent import DIALOGUE, Agent

Script = Mapping[int, Sequence[Move]]
"""By the number of words heard: any DROPs, and then at most one other move."""

_BY_RANK = (Action.WRITE, Action.PRONOMINALIZATION, Action.PARTIAL_SUMMARIZATION, Action.SENTENCE_CUT)


def aligned_script(pair: AlignedPair, lang: str) -> Script:
    """Each target word is written as soon as all that it and the words before it are linked to has been heard."""
    words = defaultdict(list)
    for word, delay in zip(pair.target, pair.delays, strict=True):
        words[delay].append(word)
    return {heard: [Move(Action.WRITE, join_target(due, lang))] for heard, due in words.items()}


def trace_script(trace: Trace) -> Script:
    """All text committed between two source words becomes one move, named after the rarest action among them."""
    episode, script = Episode(trace.sentence, trace.clock), defaultdict(list)
    said, action = 0, Action.WRITE
    for step in trace.steps:
        move, heard = step.move, len(episode.view.words)
        episode.apply(move)
        if move.action is Action.DROP:
            script[heard].append(move)
        elif move.action is not Action.READ:
            action = max(action, move.action, key=_BY_RANK.index)
        text = episode.view.output[said:]
        if (move.action is Action.READ or move.final) and (text or action is Action.SENTENCE_CUT):
            script[heard].append(Move(action, text))
            said, action = said + len(text), Action.WRITE
    return script


def stream_lesson(sentence: Sentence, script: Script, scribe: Scribe) -> tuple[Dialogue, Trace]:
    """The script as the agent would play it. An agent's WRITE leaves nothing pending, so some actions are no longer
    legal: such a DROP is left out, and any other becomes a WRITE."""
    agent, episode = Agent(LAYOUTS["stream"]), Episode(sentence)
    memory: dict[str, Any] = {}
    due = {heard: list(moves) for heard, moves in script.items()}
    while not episode.done:
        view = episode.view
        if (ask := agent.ask(view, memory, ALL_ACTIONS)) is None:
            episode.apply(READ)
            continue
        moves = due.get(len(view.words), [])
        move = Move(Action.WRITE) if view.source_ended else READ
        while moves:
            wanted = replace(moves.pop(0), covered=None)
            if episode.copy().apply(wanted).asked is None:
                move = wanted
                break
            if wanted.text.strip():
                move = Move(Action.WRITE, wanted.text)
        head, text = agent.dialect.spell(move, view)
        scribe.dictate(ask, head, text)
        episode.apply(agent.dialect.move(head + text, view) or READ)
    return memory[DIALOGUE], episode.trace


def prefix_lesson(sentence: Sentence, pair: AlignedPair, scribe: Scribe, random: Random) -> Dialogue:
    """TransLLaMA's: both sides cut at a random index. Of the `<WAIT>`s only a last one stays, and only a whole pair
    ends with the end-of-text token."""
    length = max(len(pair.source), len(pair.with_waits))
    at = random.randint(1, length)
    source, target = pair.cut(at)
    episode, dialect = Episode(sentence), LAYOUTS["prefix"]
    for _ in source[1:]:
        episode.apply(READ)
    view, waits = episode.view, target[-1] == WAIT
    ask = dialect.ask(view, dialect.dialogue(view, None, ALL_ACTIONS), 0, ALL_ACTIONS)
    assert ask is not None
    text = join_target(target[:-1] if waits else target, sentence.lang)
    # A target that is used up before its source waits for the rest.
    stops = waits or at == length or at > len(pair.with_waits)
    scribe.dictate(ask, *dialect.spell(Move(Action.WRITE, text), view), stops=stops)
    return ask.dialogue
