import copy
import pickle
import re
import warnings
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from toy_talks import CLOCK, PLAIN, Toy, toy_talks

import simgym
from simgym import Action, Episode, Move, SimgymError
from simgym.core.clock import SpeakingRate
from simgym.core.talk import episode_after, replay_talks, talks_of
from simgym.core.trace_file import dumps, loads
from simgym.envs.rollout import run_policy
from simgym.envs.sb3 import SiMTVecEnv
from simgym.envs.talk_reward import sentence_lag_s, talk_reward
from simgym.envs.vector_reward import VectorReward
from simgym.runtime.clocks import load_clock

TALK = "simgym/SiMTTalk-v0"
TOY = {"data": toy_talks(), "translator": Toy(), "quality": "chrf", "clock": CLOCK}


def play(env, actions=(Action.READ,), index=0):
    """The reward and `info` of each step of an episode."""
    env.reset(options={"index": index})
    steps, ended = [], False
    while not ended:
        _, reward, ended, truncated, info = env.step(actions[len(steps) % len(actions)])
        assert not truncated
        steps.append((reward, info))
    return steps


def say(sentences, texts, clock=CLOCK, compute_s=0.0):
    """A talk in which each text is said once its sentence has ended."""
    traces = []
    for sentence, text in zip(sentences, texts, strict=True):
        episode = episode_after(traces[-1] if traces else None, sentence, load_clock(clock))
        for move in (Move(Action.READ), Move(Action.WRITE, text, final=True)):
            episode.apply(move, compute_s=compute_s)
        traces.append(episode.trace)
    return traces


def test_each_sentence_is_paid_on_its_lag_with_the_backlog_that_it_inherits():
    steps = play(gym.make(TALK, reward="default:lag_weight=0.02", **TOY), index=1)
    assert [info["sentence_ended"] for _, info in steps] == [False, True] * 4
    assert [info["sentence"] for _, info in steps] == [4, 5, 5, 6, 6, 7, 7, 7]
    assert {info["index"] for _, info in steps} == {1}
    closing, lags = [info for _, info in steps[1::2]], np.array([0.65, 1.15, 1.65, 2.15])
    assert [info["trace"].busy_at_start_s for info in closing] == pytest.approx([0, 1.5, 2, 2.5])
    assert [info["lag_s"] for info in closing] == pytest.approx(lags)
    assert [reward for reward, _ in steps[1::2]] == pytest.approx(1 - 0.02 * lags)
    assert [reward for reward, _ in steps[::2]] == [0] * 4
    assert (closing[-1]["talk_lag_s"], closing[-1]["talk_quality"]) == pytest.approx((1.4, 100))
    assert all(loads(dumps(info["trace"])) == info["trace"] for info in closing)


def test_a_pause_empties_the_queue():
    steps = play(gym.make(TALK, **TOY | {"data": toy_talks(every_s=10)}))
    assert [info["lag_s"] for _, info in steps[1::2]] == pytest.approx([0.65] * 4)


def test_a_real_talk_equals_its_rollout_and_hears_its_context(translator):
    data = simgym.load_corpus("sample:test", lang="de", limit=2)
    env = VectorReward(gym.make(TALK, data=data, translator=translator, quality="chrf", reward="default:shaped=true"))
    env.reset()
    policy, closing, paid, ended = simgym.load_policy("wait-k:k=5"), [], 0, False
    while not ended:
        _, earned, ended, _, info = env.step(policy(env.unwrapped.batch.turns)[0])
        closing += [info] * info["sentence_ended"]
        paid += earned
    assert env.unwrapped.view.context == (data[0].source,)
    assert [info["trace"] for info in closing] == run_policy(policy, data, translator, talks=True)
    assert paid == pytest.approx([sum(info["reward_parts"][part] for info in closing) for part in env.objectives])


def test_shaped_pay_starts_anew_with_each_sentence():
    actions = (Action.READ, Action.PARTIAL_SUMMARIZATION, Action.WRITE)
    steps = play(gym.make(TALK, reward="default:shaped=true", **TOY), actions)
    sums = np.reshape([reward for reward, _ in steps], (4, 3)).sum(axis=1)
    assert steps[1][0] > 0 and sums == pytest.approx([info["score"].total for _, info in steps[2::3]])


def test_the_checkers_pass_and_the_backlog_is_drawn():
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(TALK, render_mode="rgb_array", **TOY).unwrapped)
        check_for_sb3(gym.make(TALK, **TOY))
    env = gym.make(TALK, render_mode="ansi", **TOY)
    play(env)
    assert re.search(r"2.50 +\[end of earlier sentences\] Das", env.render())


def test_copies_go_on_alike():
    env = gym.make(TALK, **TOY).unwrapped
    env.reset(seed=0)
    for _ in range(3):
        env.step(0)
    lags = [one.step(0)[4]["lag_s"] for one in (copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env)]
    assert lags == pytest.approx([1.15] * 3)


@pytest.mark.parametrize("face", ["sb3", AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP])
def test_vector_rows_end_with_their_talks_only(face):
    uneven = TOY | {"data": toy_talks()[:6]}
    if face == "sb3":
        env = SiMTVecEnv(2, talks=True, **uneven)
        env.set_options([{"index": 0}, {"index": 1}])
        env.reset()
    else:
        env = gym.make_vec(TALK, num_envs=2, autoreset_mode=face, **uneven)
        env.reset(options={"index": [0, 1]})
    single = gym.make(TALK, **uneven)
    expected = [play(single, index=row) for row in range(2)]
    for at in range(8):
        _, rewards, ended, *_, infos = env.step(np.zeros(2, int))
        for row in (row for row in range(2) if at < len(expected[row])):
            reward, wanted = expected[row][at]
            assert (rewards[row], ended[row]) == (pytest.approx(reward), at == len(expected[row]) - 1)
            columns = infos["final_info"] if ended[row] and face is AutoresetMode.SAME_STEP else infos
            for key in wanted.keys() - {"action_mask", "reward_parts"}:
                assert (infos[row][key] if face == "sb3" else columns[key][row]) == wanted[key]


def test_interleaved_talks_keep_their_own_queues():
    data = toy_talks()
    mixed = [data[at] for at in (0, 4, 5, 1, 2, 6, 3, 7)]
    traces = run_policy(simgym.load_policy("offline"), mixed, Toy(), clock=load_clock(CLOCK), talks=True, batch_size=1)
    assert [trace.busy_at_start_s for trace in traces] == pytest.approx([0, 0, 1.5, 1.5, 2, 2, 2.5, 2.5])


def test_an_overlapping_sentence_waits_even_for_one_that_says_nothing():
    first, second = toy_talks(1, 2, every_s=0.25)
    traces = say([replace(first, word_ends=(0.5, 3.0)), second], ["", PLAIN])
    assert traces[1].onsets[0] == pytest.approx(2.75)


def test_a_mark_that_comes_with_the_next_word_still_takes_its_pause():
    ends = []
    for texts in (["Ja, gut."], ["Ja", ", gut", "."]):
        episode = Episode(toy_talks()[0], simgym.Clock(rate=SpeakingRate(0, 0.1, comma_s=0.2, stop_s=0.4)))
        for text in texts:
            episode.apply(Move(Action.WRITE, text))
        ends += [*episode.trace.onsets, episode.busy_until_s]
    assert ends == pytest.approx([0.5, 0.9, 1.6] * 2)


def test_computation_carries_over_and_is_counted_once_in_a_replay():
    timed = CLOCK + ",computation_aware=true"
    traces = say(toy_talks(1, 3), ["", "", "Ja."], timed, compute_s=1.5)
    # The work is 3 s a sentence from the first word at 0.5 s, and sentences come every 1.5 s.
    assert [trace.steps[-1].time_s for trace in traces] == pytest.approx([3.5, 5, 6.5])
    assert [loads(dumps(trace)) for trace in traces] == traces
    assert replay_talks(traces, load_clock(timed))[2].onsets == pytest.approx([6.5])
    assert replay_talks(traces, load_clock(timed.replace("causal", "paper")))[2].onsets == pytest.approx([6])
    assert replay_talks(traces, load_clock(CLOCK))[2].onsets == pytest.approx([1])


@pytest.mark.parametrize("skipped", [0, 20, 39])
def test_skipping_a_sentence_never_pays_however_many_it_would_relieve(skipped):
    sentences, scorer = toy_talks(1, 40, every_s=1.01), simgym.load_scorer("chrf", lang="de")
    plain = simgym.load_reward("default:lag_weight=0.2", scorer=scorer)
    guarded = talk_reward(plain, talks_of(sentences))
    honest, cheat = say(sentences, [PLAIN] * 40), say(sentences, ["" if at == skipped else PLAIN for at in range(40)])
    assert sum(plain(cheat)) > sum(plain(honest)) == sum(guarded(honest)) > sum(guarded(cheat))
    assert sentence_lag_s(cheat[skipped]) > sentence_lag_s(honest[skipped])


def test_a_single_sentence_is_charged_what_it_costs_the_later_ones():
    arguments = TOY | {"reward": "default:lag_weight=0.02"}

    def lag_part(index, **more):
        return play(gym.make("simgym/SiMT-v0", **arguments, **more), index=index)[-1][1]["reward_parts"]["lag"]

    # It hands on 1.5 s, which holds back the next sentence and all after it by 0.5 s.
    charged = [lag_part(0, horizon=1), lag_part(0, horizon=8), lag_part(3, horizon=8)]
    assert charged == pytest.approx(-0.02 * (0.65 + np.array([0.5, 1.5, 0])))
    assert lag_part(0, horizon=8, subset=[0, 1]) == pytest.approx(charged[0])


def test_a_group_shares_its_starting_backlog():
    env = gym.make_vec("simgym/SiMT-v0", num_envs=32, rollouts_per_sentence=4, backlogs_s=[0, 5], **TOY)
    env.reset(seed=0)
    starts = np.reshape([episode.trace.busy_at_start_s for episode in env.batch.episodes.values()], (8, 4))
    assert set(starts[:, 0]) == {0, 5} and (starts == starts[:, :1]).all()
    assert Episode(toy_talks()[0], busy_until_s=5).view.backlog_s == 4.5


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        (TALK, {"data": [replace(one, talk="") for one in toy_talks()]}, "'talk' column"),
        (TALK, {"data": toy_talks()[::-1]}, "talk-1', sentence 2 starts at 3 s"),
        (TALK, {"data": toy_talks(every_s=0)}, "rising 'offset_s'"),
        (TALK, {"subset": [2]}, "talk's index must be a whole number from 0 to 1"),
        (TALK, {"horizon": 2}, "for single sentences"),
        ("simgym/SiMT-v0", {"backlogs_s": [-1]}, "seconds from 0 up"),
        ("simgym/SiMT-v0", {"backlogs_s": 4}, "list of seconds"),
        ("simgym/SiMT-v0", {"horizon": 0.5}, "whole number"),
    ],
)
def test_bad_arguments(name, arguments, cause):
    with pytest.raises(SimgymError, match=cause):
        gym.make(name, **TOY | arguments)
