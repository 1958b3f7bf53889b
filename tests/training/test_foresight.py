"""Foresight, the search and policies that cover a curve, on a toy translator whose best policies are known."""

import json

import numpy as np
import pytest
from pydantic import ValidationError

from simgym import Action, Clock, Episode, Sentence, SimgymError, load_policy, load_scorer, load_translator
from simgym.core.clock import SpeakingRate
from simgym.envs.rollout import run_policy
from simgym.envs.sb3 import SiMTVecEnv
from simgym.envs.turns import Turns
from simgym.metrics import lag_s
from simgym.training.foresight import Foresight, write_on_track
from simgym.training.guided import GuidedEnv, Prices
from simgym.training.ppo import train_ppo
from simgym.training.ppo_settings import PPOSettings
from simgym.translators import Guess

WORDS = ["lamp", "fork", "bird", "wind", "salt", "moon", "rope", "gold"]


class Hasty:
    """Writes each word in capitals, but gets it wrong, and doubts it, until it has heard the word after it."""

    signature = "hasty"

    def next_words(self, states):
        return [self._guess(source, len(output.split())) for source, output in states]

    def complete(self, states):
        return [" ".join(source[len(output.split()) :]).upper() for source, output in states]

    def shorten(self, states):
        return [() for _ in states]

    def _guess(self, source, at):
        if at >= len(source):
            return Guess("", 0.0, 0.0, 0.0, 1.0, 0.0, False, ())
        text, sure = (source[at].upper(), 0.9) if at + 1 < len(source) else ("xxxx", 0.2)
        return Guess(text, sure, 0.1, 1.0, 0.0, sure, False, tuple(float(one == at) for one in range(len(source))))


def toy(words):
    fluent = " ".join(word for word in words if word != "um").upper()
    return Sentence.from_text(" ".join(words), fluent, lang="de", word_ends=range(1, len(words) + 1))


SENTENCES = [toy(np.roll(WORDS, shift)[:6].tolist()) for shift in range(8)]
SETTINGS = {
    "quality": "chrf",
    "foresight": True,
    "teacher": "wait-k:k=3",
    "num_envs": 16,
    "rollouts_per_sentence": 1,
    "round_steps": 12,
    "imitation_steps": 600,
    "steps": 400,
    "learning_rate": 1e-3,
}


def train(folder, data=SENTENCES, **changes):
    return train_ppo(PPOSettings(**SETTINGS | changes), folder, data=data, translator=Hasty())


def guided(**arguments):
    env = SiMTVecEnv(1, data=SENTENCES[:1], translator=Hasty(), quality="chrf", **arguments)
    return GuidedEnv(env, Prices(env.task.plain_reward, None))


@pytest.fixture(scope="module")
def curve(tmp_path_factory):
    folder = tmp_path_factory.mktemp("curve")
    # Writing early saves a sixth of a second and loses about 0.2 of quality, so it pays from a price near 1.2.
    train(folder, lag_weights=(0.3, 5), reward="linear", actions="read")
    return folder


def test_each_move_is_paid_what_it_changed_and_the_pay_sums_to_the_reward():
    env, pays = guided(reward="default:lag_weight=0.2"), []
    env.reset()
    (start,) = env.outlooks
    assert start.quality == 1 and start.rendering == SENTENCES[0].reference
    for action in "RWWRRWRRW":
        _, pay, ended, infos = env.step(np.array(["RW".index(action)]))
        pays.append(float(pay[0]) * 0.2)
    assert ended[0] and infos[0]["translation"] == "LAMP xxxx BIRD WIND SALT MOON"
    assert sum(pays) == pytest.approx(infos[0]["score"].total - (1 - 0.2 * start.lag_s), abs=1e-6)
    assert np.argmin(pays) == 2 and pays[1] > 0 and pays[-1] == pytest.approx(0, abs=1e-6)


def test_on_track_a_slip_costs_its_price_and_leaves_the_text_right():
    paid = []
    for slip_cost in (0.0, 1.5):
        env = guided()
        env.slip_cost = slip_cost
        env.reset()
        steps = [env.step(np.array(["RW".index(action)])) for action in "RWWRRRRW"]
        assert steps[-1][3][0]["translation"] == SENTENCES[0].reference
        paid.append([step[1][0] for step in steps])
    assert np.subtract(*paid) == pytest.approx([0, 0, 1.5, 0, 0, 0, 0, 0])


def test_on_track_rebuilds_the_real_translators_offline_text(translator):
    sentence = Sentence.from_text("If it rains, we stay at home and read.", "x", lang="de")
    episode, foresight = Episode(sentence), Foresight(translator, load_scorer("chrf", lang="de"))
    (outlook,), slips = foresight([episode]), 0
    while not episode.done:
        turns = Turns.of([episode], translator)
        if (actions := load_policy("wait-k:k=1")(turns)) == [Action.WRITE]:
            turns.dictated[0], slipped = write_on_track(episode.view, turns.guesses()[0], outlook)
            slips += slipped
        episode.apply(turns.moves(actions)[0][0])
        (outlook,) = foresight([episode], [outlook])
    assert episode.trace.translation == run_policy(load_policy("offline"), [sentence], translator)[0].translation
    assert slips > 0 and outlook.lag_s == lag_s(sentence.word_ends, episode.trace.onsets)


def test_one_training_gives_the_best_policy_at_each_end_of_its_prices(curve):
    translator = load_translator(Hasty(), lang="de")
    (careful,), (hasty,) = (run_policy(load_policy(f"{curve}:haste={at}"), SENTENCES[:1], translator) for at in (-1, 1))
    assert (careful.translation, careful.delays) == (SENTENCES[0].reference, (2, 3, 4, 5, 6, 6))
    assert hasty.delays == (1, 2, 3, 4, 5, 6)


def test_a_target_picks_the_haste_that_met_it(curve, cli):
    lags_s = load_policy(curve).lags_s
    assert lags_s[0] == pytest.approx(lags_s[-1] + 1, abs=0.2)
    translator = load_translator(Hasty(), lang="de")
    for target_s in (lags_s[0], lags_s[-1]):
        (trace,) = run_policy(load_policy(f"{curve}:target_s={target_s}"), SENTENCES[:1], translator)
        assert lag_s(trace.sentence.word_ends, trace.onsets) == pytest.approx(target_s)
    for options, message in [
        ("target_s=9", "reaches lags from"),
        ("haste=2", "from -1"),
        ("haste=0,target_s=1", "both"),
    ]:
        refused = cli("eval", "--policy", f"{curve}:{options}", "--lang", "de", "--data", "sample")
        assert refused.code == 2 and message in refused.err


def test_the_search_teaches_an_action_that_the_teacher_never_takes(tmp_path):
    data = [toy([*one.words[:3], "um", *one.words[3:]]) for one in SENTENCES]
    result = train(tmp_path, data, steps=1)
    (trace,) = run_policy(load_policy(tmp_path), data[:1], load_translator(Hasty(), lang="de"))
    assert trace.translation == data[0].reference and trace.action_counts["DROP"] == 1
    assert result["search"]["DROP"]["quality"] > 0 > result["search"]["slip"]["quality"]
    with pytest.raises(SimgymError, match="one price of lag"):
        load_policy(f"{tmp_path}:target_s=1")


def test_the_search_judges_an_edit_by_its_occasion(tmp_path):
    class OneSentence(Hasty):
        """Stops at the first full stop, as t5-small often does."""

        def _guess(self, source, at):
            return super()._guess(source, at if at < len(self._first(source)) else len(source))

        def complete(self, states):
            return super().complete([(self._first(source), output) for source, output in states])

        def _first(self, source):
            return source[: next((at + 1 for at, word in enumerate(source) if word.endswith(".")), None)]

    marked = [toy([one.words[0], f"{one.words[1]}{mark}", *one.words[2:]]) for mark in ",." for one in SENTENCES]
    settings = PPOSettings(**SETTINGS | {"steps": 1, "edit_share": 0.125})
    result = train_ppo(settings, tmp_path, data=marked, translator=OneSentence())
    found = {name.removeprefix("SENTENCE_CUT: "): gains["quality"] for name, gains in result["search"].items()}
    assert found["full stop"] > 0 > found["comma, short segment"]
    traces = run_policy(load_policy(tmp_path), [marked[0], marked[-1]], load_translator(OneSentence(), lang="de"))
    assert traces[0].action_counts["SENTENCE_CUT"] == 0
    assert traces[1].translation.rstrip(".") == marked[-1].reference


def test_a_backlog_costs_more_where_the_voice_is_too_slow_to_work_it_off():
    lags_s = []
    for letter_s in (0.1, 0.3):
        clock = Clock(rate=SpeakingRate(0.0, letter_s))
        foresight = Foresight(load_translator(Hasty(), lang="de"), load_scorer("chrf", lang="de"), horizon=8)
        foresight.measure_slack([Episode(SENTENCES[0], clock)])
        behind, further = foresight([Episode(SENTENCES[0], clock, busy_until_s) for busy_until_s in (8, 9)])
        lags_s.append(further.lag_s - behind.lag_s)
    assert lags_s == pytest.approx([1 + 1, 1 + 8])


def test_a_resumed_run_keeps_its_slip_cost_and_can_leave_the_track(tmp_path):
    first = train(tmp_path, on_track=0.5, steps=1)
    second = train(tmp_path, on_track=0.5, steps=800)
    assert second["search"] == first["search"] and second["steps"] > first["steps"]
    assert len(json.loads((tmp_path / "run.json").read_text())["stages"]) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"lag_weights": (0.1, 0.2)}, "needs foresight"), ({"foresight": True, "lag_weights": (2, 1)}, "lower price")],
)
def test_settings_that_do_not_fit_are_refused(changes, message):
    with pytest.raises(ValidationError, match=message):
        PPOSettings(**changes)


def test_a_reward_without_a_price_of_lag_is_refused(tmp_path):
    with pytest.raises(SimgymError, match="price of lag, and 'hpo'"):
        train(tmp_path, reward="hpo")
