import numpy as np
import pytest
import sacrebleu

from simgym import Action, Move, SimgymError, load_corpus
from simgym.core.episode import READ, play
from simgym.evaluation.comparison import Bootstrap, at_lag, best_of, estimate
from simgym.evaluation.curves import draw_curves
from simgym.evaluation.report import report

SENTENCES = list(load_corpus("sample", lang="de"))[:20]


def run(lost_words):
    """Offline, with the reference but for its last words."""
    texts = [" ".join(one.reference.split()[: -lost_words or None]) for one in SENTENCES]
    return [
        play(one, [*[READ] * (len(one.words) - 1), Move(Action.WRITE, text, final=True)])
        for one, text in zip(SENTENCES, texts, strict=True)
    ]


def test_each_draw_is_the_score_of_its_resampled_corpus():
    bootstrap, traces = Bootstrap(SENTENCES, resamples=3), run(2)
    point = bootstrap.point(traces)
    assert bootstrap._resamples._counts[0].tolist() == [1] * 20 and len(set(point["chrf"])) == 4
    for draw, counts in enumerate(bootstrap._resamples._counts.astype(int)):
        drawn = [trace for trace, count in zip(traces, counts, strict=True) for _ in range(count)]
        texts = [trace.translation for trace in drawn], [[trace.sentence.reference for trace in drawn]]
        expected = sacrebleu.corpus_bleu(*texts).score, sacrebleu.corpus_chrf(*texts).score
        assert (point["bleu"][draw], point["chrf"][draw]) == pytest.approx(expected)
        assert point["lag_s"][draw] == pytest.approx(report(drawn, ter=False)["lag_s"])


def test_differences_are_paired():
    bootstrap = Bootstrap(SENTENCES, resamples=200)
    better, worse, same = (bootstrap.point(run(lost))["chrf"] for lost in (1, 2, 1))
    assert estimate(better - same) == (0, 0, 0, 1)
    found = estimate(better - worse)
    assert 0 < found.low < found.value < found.high
    with pytest.raises(SimgymError, match="same sentences"):
        bootstrap.point(run(1)[::-1])


def test_a_curve_is_interpolated_and_never_extended():
    curve = [
        {"lag_s": np.array([2.0, 2.0, 1.1]), "chrf": np.array([60.0, 50.0, 60.0])},
        {"lag_s": np.array([1.0, 1.0, 1.0]), "chrf": np.array([50.0, 40.0, 50.0])},
    ]
    found = at_lag(curve, 1.2, "chrf")
    assert found == pytest.approx([52, 42, np.nan], nan_ok=True)
    assert at_lag(curve, np.array([1.5, 2.0, 1.05]), "chrf") == pytest.approx([55, 50, 55])
    assert estimate(found) == pytest.approx((52, 42, 42, 0.5))
    assert estimate(at_lag(curve, 0.9, "chrf")) is estimate(at_lag(curve, 2.1, "chrf")) is None
    assert best_of([found, np.array([51.0, 43.0, 7.0])]) == pytest.approx([52, 43, 7])
    assert draw_curves("title", {"one": [curve]}, "chrf", curve[0]).startswith(b"\x89PNG")
