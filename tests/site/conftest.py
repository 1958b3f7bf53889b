"""One board with made-up scores, real traces and hostile text, and its site."""

from dataclasses import replace

import pytest
from scripted_traces import paced

from simgym import Action, Episode, Move, Sentence
from simgym.core.trace_file import dumps
from simgym.envs.talk_reward import sentence_lag_s
from simgym.evaluation.board.model import (
    Badge,
    Board,
    Curve,
    Entry,
    Estimate,
    Group,
    Metric,
    PairedTest,
    Published,
    PublishedRow,
    Ranking,
    Refusal,
    Spread,
    Standing,
    System,
    Track,
)
from simgym.evaluation.site import write_site

HOSTILE = "=cmd()|<script>hacked=1</script><img/src=x>\\input{x}$\\bad$"
GERMAN = [
    ("We um built a small network.", "Wir bauten ein kleines Netz."),
    ("The tomatoes need sun every day.", "Die Tomaten brauchen jeden Tag Sonne."),
    (f"Type {HOSTILE} right here please.", f"Tippen Sie hier {HOSTILE} ein."),
]
CHINESE = [("You do not need a garden.", "自己种西红柿并不需要菜园。")]
CHRF = Metric("chrf", "chrF", "quality", 2, held_out=True)
METRICS = (CHRF, Metric("lag_s", "lag_s", "latency", 2), Metric("__proto__", HOSTILE, "loss", 1, HOSTILE, HOSTILE))


def dropping():
    episode = Episode(Sentence.from_text(*GERMAN[0], lang="de"))
    read, drop = Move(Action.READ), Move(Action.DROP)
    for move in (read, drop, read, Move(Action.SENTENCE_CUT, "Wir machten"), drop, read, read):
        episode.apply(move)
    episode.apply(Move(Action.WRITE, "ein kleines Netz.", final=True))
    return episode.trace


def entry(id, system, setting, traces, chrfs, unread):
    lags = [sentence_lag_s(trace) for trace in traces]
    chrf, lag_s = sum(chrfs) / len(chrfs), sum(lags) / len(lags)
    return Entry(
        id,
        f"{system} {setting}".strip(),
        system,
        setting,
        None,
        {"chrf": chrf, "lag_s": lag_s, "__proto__": None if setting == "k=1" else chrf / 10},
        {"chrf": Estimate(chrf, chrf - 2, chrf + 3, 1.0)},
        {name: sum(trace.action_counts[name] for trace in traces) for name in Action.__members__},
        (Badge("unread-words", HOSTILE, unread, HOSTILE),),
        {"policy": HOSTILE, "__proto__": "kept"},
        lambda: traces,
        (lambda: [dumps(trace) for trace in traces]) if setting else None,
        {"lag_s": lags, "chrf": chrfs},
        on_front=system != HOSTILE,
        notes=(HOSTILE,),
    )


def group(id, title, lang, entries, best):
    """`best` holds each system's best entry, in the order of the ranking."""
    curves = {one.system: tuple(e for e in entries if e.system == one.system) for one in best}
    systems = tuple(System(f"{id}-{at}", name, (Curve(None, own),)) for at, (name, own) in enumerate(curves.items()))
    standings = []
    for rank, one in enumerate(best, start=1):
        gap = one.scores["chrf"] - best[0].scores["chrf"]
        test = PairedTest(best[0].system, Estimate(gap, gap - 1, gap + 1, 1.0), 0.0004) if gap else None
        spread = None if gap else Spread(3, 0.25, 0, 0)
        standings.append(Standing(rank, one.system, (one,), one.intervals["chrf"], one.scores, spread, test))
    regimes = (
        Ranking(f"{id}-low", "lag_s ≤ 2 s", HOSTILE, None, 2.0, tuple(standings)),
        Ranking(f"{id}-high", "lag_s > 2 s", "", 2.0, None, ()),
    )
    whole = Ranking(f"{id}-curves", "Whole curves", "", 1.0, 2.0, tuple(replace(one, scores={}) for one in standings))
    size, entries = len(entries[0].traces()), tuple(sorted(entries, key=lambda one: one.lag_s))
    shared = METRICS, CHRF, entries, systems, regimes, whole
    return Group(id, title, Track.OPEN, HOSTILE, "en", lang, size, False, {HOSTILE: HOSTILE}, *shared, (HOSTILE,))


@pytest.fixture(scope="session")
def hostile():
    return HOSTILE


@pytest.fixture(scope="session")
def board():
    def waiting(k, pairs=GERMAN, lang="de"):
        traces = [paced(source, reference, reference, k, lang=lang) for source, reference in pairs]
        return [replace(trace, sentence=replace(trace.sentence, index=at)) for at, trace in enumerate(traces)]

    early = entry("de-wait-1", "wait-k", "k=1", waiting(1), [9.0, 9.0, 9.0], "passed")
    late = entry("de-wait-4", "wait-k", "k=4", waiting(4), [50.0, 40.0, 90.0], "passed")
    cutter = entry("de-cutter", "_cutter", "", [dropping(), *waiting(3)[1:]], [80.0, 100.0, 60.0], "claimed")
    odd = entry("de-odd", HOSTILE, "", waiting(5), [20.0, 20.0, 20.0], "failed")
    chinese = entry("zh-wait-2", "等待策略", "k=2", waiting(2, CHINESE, "zh"), [70.0], "not-run")
    groups = (
        group("de", f"German {HOSTILE}", "de", [early, late, cutter, odd], [cutter, late, odd]),
        group("zh", "Chinese", "zh", [chinese], [chinese]),
    )
    rows = PublishedRow(HOSTILE, {"BLEU": 31.5}), PublishedRow("[Theirs]", {"BLEU": 30.25, HOSTILE: -1.0})
    published = Published("paper", HOSTILE, HOSTILE, ("BLEU", HOSTILE), rows, HOSTILE)
    return Board(f"</title>{HOSTILE}", groups, (Refusal(HOSTILE, "scores", HOSTILE),), (published,), "0.1", 1000)


@pytest.fixture(scope="session")
def site(board, tmp_path_factory):
    write_site(board, out := tmp_path_factory.mktemp("site") / "a board #1")
    return out
