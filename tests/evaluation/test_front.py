import json
from itertools import product
from statistics import fmean

import numpy as np
import pytest

from simgym import Action, Clock, Episode, Sentence, SimgymError, replay
from simgym.envs.rollout import run_policy
from simgym.envs.turns import Turns, action_set
from simgym.evaluation.front import exact_front, mean_front, points_of
from simgym.metrics import load_scorer
from simgym.policies import load_policy
from simgym.translators import load_translator

CHRF = load_scorer("chrf", lang="de")
SEEN = Sentence.from_text("I have seen the dog.", "Ich habe den Hund gesehen.", lang="de")
OPEN = Sentence.from_text("Please open the window.", "Bitte öffnen Sie das Fenster.", lang="de")
FILLED = Sentence.from_text("We um agree.", "Wir stimmen zu.", lang="de")


@pytest.fixture(scope="module")
def t5():
    return load_translator(lang="de")


def every_trace(sentence, translator, actions, clock=None):
    """With no merging and no pruning."""
    playing, traces = [Episode(sentence, clock)], []
    while playing:
        masks = Turns([episode.view for episode in playing], translator, actions).masks()
        pairs = [(one.copy(), a) for one, mask in zip(playing, masks, strict=True) for a in Action if mask[a]]
        moves = Turns([episode.view for episode, _ in pairs], translator, actions).moves([a for _, a in pairs])
        for (episode, _), (move, _) in zip(pairs, moves, strict=True):
            episode.apply(move)
        traces += [episode.trace for episode, _ in pairs if episode.done]
        playing = [episode for episode, _ in pairs if not episode.done]
    return traces


@pytest.mark.parametrize(
    ("sentence", "actions", "clock"),
    [(SEEN, "read,write", None), (SEEN, "read,write", Clock(speed=0.5)), (OPEN, "cut", None), (FILLED, "all", None)],
)
def test_the_front_equals_brute_force(t5, sentence, actions, clock):
    traces = every_trace(sentence, t5, action_set(actions), clock)
    every = {(round(point.lag_s, 9), point.quality) for point in points_of(traces, CHRF)}
    undominated = [a for a in every if not any(b != a and b[0] <= a[0] and b[1] >= a[1] for b in every)]
    front = exact_front(sentence, t5, CHRF, actions=action_set(actions), clock=clock)
    assert [(round(point.lag_s, 9), point.quality) for point in front.points] == sorted(undominated)
    assert all(replay(point.trace) == point.trace for point in front.points)
    assert front.states < len({trace.steps[:at] for trace in traces for at in range(len(trace.steps))})


def test_it_bounds_wait_k_and_every_choice_of_episodes(t5):
    fronts = [exact_front(sentence, t5, CHRF) for sentence in (SEEN, OPEN)]
    for spec in ("wait-k:k=1", "wait-k:k=2", "wait-k:k=3", "offline"):
        points = points_of(run_policy(load_policy(spec), [SEEN, OPEN], t5), CHRF)
        for front, point in zip(fronts, points, strict=True):
            assert any(best.lag_s <= point.lag_s + 1e-9 and best.quality >= point.quality for best in front.points)
    means = [
        (fmean(point.lag_s for point in chosen), fmean(point.quality for point in chosen))
        for chosen in product(*(front.points for front in fronts))
    ]
    corners = mean_front(fronts)
    assert len(corners) > 1
    assert all(quality <= np.interp(lag, *zip(*corners, strict=True)) + 1e-9 for lag, quality in means)
    assert all(any(mean == pytest.approx(corner) for mean in means) for corner in corners)


def test_it_refuses_what_it_cannot_do_exactly(t5):
    with pytest.raises(SimgymError, match=r"'I have seen the dog.' \(5 words\) needs more than 5 states"):
        exact_front(SEEN, t5, CHRF, max_states=5)
    with pytest.raises(SimgymError, match="computation time"):
        exact_front(SEEN, t5, CHRF, clock=Clock(computation_aware=True))


def test_the_command(cli, tmp_path):
    data = tmp_path / "short.jsonl"
    data.write_text("".join(json.dumps({"source": s.source, "reference": s.reference}) + "\n" for s in (SEEN, OPEN)))
    found = json.loads(cli("front", "--data", data, "--quality", "chrf", "--max-words", 4, "--json").out)
    assert [front["source"] for front in found["fronts"]] == [OPEN.source]
    assert all(row["quality"] <= row["bound"] + 1e-9 for row in found["policies"])
    refused = cli("front", "--data", data, "--max-words", 3)
    assert (refused.code, "the shortest has 4" in refused.err) == (2, True)
