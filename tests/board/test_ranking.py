import json
import statistics
import tomllib
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from simgym import Sentence, SimgymError
from simgym.evaluation.board import losses
from simgym.evaluation.board.ranking import mean_quality, on_front
from simgym.evaluation.comparison import Resamples, p_value
from simgym.evaluation.training_record import training_record
from simgym.metrics import load_scorer
from simgym.policies.pretrained import pretrained
from simgym.rewards.reward_file import read_reward


def names(board):
    return {s.name: {c.seed: [e.setting for e in c.entries] for c in s.curves} for s in board.groups[0].systems}


def test_regimes_seeds_and_paired_tests(bench, tmp_path):
    for k in (1, 2, 5):
        bench.run(tmp_path / f"k{k}", f"wait-k:k={k}")
    for seed, policy in enumerate(["wait-k:k=1", "wait-k:k=3"]):
        bench.run(tmp_path / f"mine{seed}", policy, system="mine", training_seed=seed)
    bench.run(tmp_path / "offline", "offline")
    board = bench.board(tmp_path, regimes=[3.0, 50.0])
    assert names(board) == {
        "mine": {"0": ["k=1"], "1": ["k=3"]},
        "offline": {None: [""]},
        "wait-k": {None: ["k=1", "k=2", "k=5"]},
    }
    (group,) = board.groups
    chrf = {entry.name: entry.scores["chrf"] for entry in group.entries}
    quick, slow, empty = (regime.standings for regime in group.regimes)
    assert [(row.rank, row.system) for row in quick] == [(1, "wait-k"), (2, "mine")]
    assert [row.system for row in slow] == ["offline"] and empty == ()
    best, mine = quick
    assert best.entries[0].setting == "k=2", "of equal qualities, the quickest"
    seeds = [chrf["mine k=1 seed 0"], chrf["mine k=3 seed 1"]]
    assert mine.quality.value == mine.scores["chrf"] == pytest.approx(statistics.mean(seeds))
    assert mine.spread.deviation == pytest.approx(statistics.stdev(seeds)) and best.spread is None
    assert mine.against_best.difference.value == pytest.approx(mine.quality.value - chrf["wait-k k=2"])
    assert mine.against_best.significant and mine.against_best.difference.high < 0
    assert best.against_next.difference.value == -mine.against_best.difference.value
    assert best.quality.low < best.quality.value < best.quality.high
    assert {entry.name for entry in group.front} == {"mine k=1 seed 0", "wait-k k=1", "wait-k k=2"}
    assert "offline" in group.whole_curves.description and "Only some" not in group.regimes[0].description
    between = statistics.mean(entry.lag_s for entry in mine.entries)
    assert "mine (1 of 2)" in bench.board(tmp_path, regimes=[between]).groups[0].regimes[0].description
    assert "The same traces as wait-k k=1." in next(e for e in group.entries if e.name == "mine k=1 seed 0").notes


def test_equal_systems_share_a_rank_and_do_not_differ(bench, tmp_path):
    for name in ("a", "A", "é"):
        (bench.copy(tmp_path / f"run{ord(name)}") / "entry.toml").write_text(f'system = "{name}"')
    (group,) = bench.board(tmp_path, regimes=[]).groups
    rows = group.regimes[0].standings
    assert [row.rank for row in rows] == [1, 1, 1] and rows[2].against_best.p_value == 1
    assert len({each.id for each in (*group.entries, *group.systems)}) == 6


def test_default_names_and_entry_files(bench, tmp_path):
    policies = [
        "psfuture:suffix=eos,threshold=0.1",
        "psfuture:suffix=eos,threshold=0.2",
        "psfuture:threshold=0.1",
        "random:seed=1",
        "mine.py:Policy:k=1@0123456789ab (its own words)",
        "mine.py:Policy:k=1@ba9876543210",
        "offline",
        "offline",
        "\x1b[2J<b>",
    ]
    for at, policy in enumerate(policies):
        for file in bench.copy(tmp_path / "runs" / str(at)).glob("*.json"):
            file.write_text(file.read_text().replace('"wait-k:k=2"', json.dumps(policy)))
    board = bench.board(tmp_path)
    assert names(board) == {
        "psfuture suffix=eos": {None: ["threshold=0.1", "threshold=0.2"]},
        "psfuture": {None: ["threshold=0.1"]},
        "random": {"1": [""]},
        "mine.py:Policy [@012345]": {None: ["k=1"]},
        "mine.py:Policy [@ba9876]": {None: ["k=1"]},
        "offline": {None: ["", ""]},
        "[2J<b>": {None: [""]},
    }
    assert len({entry.name for entry in board.groups[0].entries}) == len(policies)

    (tmp_path / "runs/entry.toml").write_text('system = "all"\nrewarded_with = ["chrf"]')
    (tmp_path / "runs/6/entry.toml").write_text('setting = "slow"\nseed = 4')
    (tmp_path / "runs/7/entry.toml").write_text('sistem = "x"')
    board = bench.board([tmp_path / "runs/6", tmp_path / "runs/7"])
    assert names(board) == {"all": {"4": ["slow"]}} and "Did you mean 'system'" in board.refused[0].reason
    assert {metric.key for metric in board.groups[0].metrics if metric.held_out} == {"bleu", "ter"}
    assert "rewarded with chrF" in board.groups[0].notes[-1]


def test_two_agents_of_one_trained_model_are_two_systems_and_options_may_have_hyphens(bench, tmp_path):
    outside = [f"simuleval:agent-class=their.Agent,wait-k={k}" for k in (3, 5)]
    for at, policy in enumerate(["prompted", "single-shot", *outside]):
        run = bench.copy(tmp_path / str(at))
        for file in run.glob("*.json"):
            stored = json.loads(file.read_text().replace('"wait-k:k=2"', json.dumps(policy)))
            file.write_text(json.dumps(stored | ({"training": {"name": "sft", "seed": 0}} if at < 2 else {})))
    assert names(bench.board(tmp_path)) == {
        "sft [prompted]": {"0": [""]},
        "sft [single-shot]": {"0": [""]},
        "simuleval agent-class=their.Agent": {None: ["wait-k=3", "wait-k=5"]},
    }


def test_a_policys_own_signature_tells_systems_apart_and_not_settings(bench, tmp_path):
    policies = [f"simuleval:agent=a.py,k={k} (a.py@{code})" for k, code in ((3, "old"), (3, "new"), (5, "new"))]
    for at, policy in enumerate([*policies, "prompted:shots=1 (prompted@1)", "prompted:shots=2 (prompted@2)"]):
        for file in bench.copy(tmp_path / str(at)).glob("*.json"):
            file.write_text(file.read_text().replace('"wait-k:k=2"', json.dumps(policy)))
    assert names(bench.board(tmp_path)) == {
        "simuleval agent=a.py [a.py@old]": {None: ["k=3"]},
        "simuleval agent=a.py [a.py@new]": {None: ["k=3", "k=5"]},
        "prompted": {None: ["shots=1", "shots=2"]},
    }


def test_a_trained_folder_tells_its_seed_and_its_reward(bench, tmp_path):
    trained = tmp_path / "acl/seed-3"
    pretrained().save(trained)
    corpus = json.loads((bench.copy(tmp_path / "scratch") / "run.json").read_text())["signature"]["data"]
    signature = {"quality": "chrf:nrefs:1", "reward": "default", "data": corpus}
    (trained / "run.json").write_text(json.dumps({"kind": "ppo", "settings": {"seed": 3}, "signature": signature}))
    bench.run(tmp_path / "acl/eval", f"{trained}:haste=0.5")
    board = bench.board(tmp_path / "acl")
    assert names(board) == {"acl": {"3": ["haste=0.5"]}} and not board.refused
    assert not board.groups[0].ranked_by.held_out
    assert board.groups[0].entries[0].badges[-1].label == "Trained on this corpus"

    recipe = tomllib.loads((Path(__file__).parents[2] / "training/ppo-acl6060.toml").read_text())
    assert training_record("pretrained:target_s=2")["rewarded_with"] == [recipe["quality"]]


@pytest.mark.parametrize(("term", "rewarded"), [("quality", ["chrf"]), ("bleu_checkpoints:every=4", ["chrf", "bleu"])])
def test_a_reward_file_that_pays_bleu_says_so(tmp_path, term, rewarded):
    (file := tmp_path / "mine.toml").write_text(f'[parts.mine]\nterm = "{term}"\nweight = 1.0\n')
    signature = {"quality": "chrf:nrefs:1", "reward": read_reward(file, load_scorer("chrf", lang="de")).signature}
    (tmp_path / "run.json").write_text(json.dumps({"signature": signature}))
    assert training_record(str(tmp_path))["rewarded_with"] == rewarded


def test_a_corpus_without_references_needs_a_scorer_that_can_do_without(bench, tmp_path):
    def short(sources, hypotheses, references):
        return [1 / len(text) for text in hypotheses]

    short.needs_reference = False
    run = bench.run(tmp_path, data=[Sentence.from_text("One two three.", lang="de")], quality=short)
    assert "lacks references" in bench.board(run).refused[0].reason
    (group,) = bench.board(run, quality=short).groups
    assert [metric.key for metric in group.metrics] == ["short", "lag_s", "al_sec", "al", "laal"]


def test_the_mean_quality_of_a_curve():
    def of(low, high, *points):
        curve = [{"lag_s": np.array([lag]), "q": np.array([quality])} for lag, quality in points]
        return mean_quality(curve, "q", low, high)[0]

    assert of(1, 3, (1, 40), (3, 60)) == 50
    assert of(1, 3, (3, 60), (2, 30), (1, 40), (1, 10)) == 50, "a setting that another beats changes nothing"
    assert of(2, 5, (1, 40), (3, 60)) == pytest.approx((55 + 60 + 60) / 3)
    assert of(2, 5, (1, 40)) == 40
    assert on_front([(1, 5), (1, 4), (2, 5), (3, 6), (3, 6)]) == [True, False, False, True, True]


def test_the_paired_test_agrees_with_students_on_normal_differences():
    draw, resamples = np.random.default_rng(1), Resamples(300, 4000)
    for shift in (0.0, 0.05, 0.1, -0.15):
        differences = draw.normal(shift, 1, 300)
        expected = stats.ttest_1samp(differences, 0).pvalue
        assert p_value(resamples.mean(differences)) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("rule", "lang", "source", "reference", "said", "expected"),
    [
        ("numbers", "de", "It is fifty two.", "Es sind 52.", "Es sind zweiundfünfzig.", (0, 1)),
        ("numbers", "de", "It is fifty two.", "Es sind 52.", "Es sind fünfundzwanzig.", (1, 1)),
        ("numbers", "de", "Of 3,300, 2.5 or two.", "Von 3.300, 2,5 oder zwei.", "dreitausenddreihundert, 2.5", (1, 3)),
        ("numbers", "de", "The second of 16.", "Der zweite von 16.", "Das zweiten von sechzehn.", (0, 2)),
        ("numbers", "de", "Both of them.", "Alle zwei.", "Beide.", (0, 0)),
        ("numbers", "zh", "In 2019, 3500 and 12.", "2019年，3500和12。", "二零一九年，三千五百和十三。", (1, 3)),
        ("names", "de", "We ask Anna at Google.", "Wir fragen Anna bei Google.", "Wir fragen Annas Chef.", (1, 2)),
        ("names", "de", "Also I see. BERT too.", "Also ich sehe. BERT auch.", "Hubert auch.", (1, 1)),
        ("names", "zh", "We use BERT and Python.", "我们用BERT和Python。", "我们用bert。", (1, 2)),
        ("negations", "de", "I don't know.", "Ich weiß nicht.", "Ich weiß.", (1, 1)),
        ("negations", "de", "I don't know.", "Ich weiß nicht.", "Keine Ahnung.", (0, 1)),
        ("negations", "de", "It is not easy.", "Es ist schwer.", "Es ist schwer.", (0, 0)),
        ("negations", "zh", "I don't know.", "我不知道。", "我知道。", (1, 1)),
    ],
)
def test_losses(rule, lang, source, reference, said, expected):
    assert getattr(losses, f"lost_{rule}")(Sentence.from_text(source, reference, lang=lang), said) == expected


def test_a_board_shows_the_share_lost(bench, tmp_path):
    bench.run(tmp_path / "hasty", "wait-k:k=1")
    bench.run(tmp_path / "patient", "offline")
    hasty, patient = bench.board(tmp_path).groups[0].entries
    assert (hasty.scores["lost_names"], patient.scores["lost_names"]) == (100, 0)
    assert "lost_negations" not in patient.scores, "no source negates"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"regimes": [4, 2]}, "--regimes"),
        ({"curve_range": [1]}, "--curve-range"),
        ({"rank_by": "chrff"}, "Did you mean 'chrf'"),
        ({"tolerance": 5}, "--tolerance"),
        ({"sample": 0}, "--sample"),
        ({"limit": 3}, "--data"),
        ({"translator": "./absent"}, "absent"),
    ],
)
def test_bad_settings_are_the_builders_fault_and_no_entrys(bench, tmp_path, settings, words):
    with pytest.raises(SimgymError, match=words):
        bench.board(bench.copy(tmp_path / "run"), **settings)
