import json
import os
from dataclasses import replace

import pytest

from simgym import Action, Clock, Move, SimgymError
from simgym.core.clock import interpreter_rate
from simgym.core.episode import play
from simgym.core.trace_file import read_traces, write_traces
from simgym.data import fingerprint, load_corpus
from simgym.evaluation.board import evidence
from simgym.evaluation.board.model import Track
from simgym.evaluation.exchange.importing import import_log
from simgym.evaluation.peeking import unread_words_test
from simgym.evaluation.report import report


def edit(folder, name, change):
    path = folder / name
    if name.endswith(".jsonl"):
        change(lines := [json.loads(line) for line in path.read_text().splitlines()])
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    else:
        change(value := json.loads(path.read_text()))
        path.write_text(json.dumps(value))


def forge(folder, traces=None, **signature):
    """What a careful cheat does: all three files agree with each other."""
    traces = traces or read_traces(folder / "traces.jsonl")
    write_traces(folder / "traces.jsonl", traces)
    run = json.loads((folder / "run.json").read_text())
    run["signature"] |= {"data": fingerprint(trace.sentence for trace in traces), **signature}
    run["settings"]["sentences"] = len(traces)
    (folder / "run.json").write_text(json.dumps(run))
    (folder / "scores.json").write_text(json.dumps(report(traces, signature=run["signature"])))


def badge(entry, key):
    return next(one for one in entry.badges if one.key == key)


def the_entry(board):
    assert not board.refused
    ((entry,),) = (group.entries for group in board.groups)
    return board.groups[0].track, entry


def assert_refused(board, kind, *words):
    (refusal,) = board.refused
    assert not board.groups and refusal.kind == kind and all(word in refusal.reason for word in words), refusal
    assert "Anna" not in refusal.reason


def test_an_honest_run_has_the_scores_that_eval_gave_it(bench, tmp_path):
    run = bench.copy(tmp_path / "run")
    board = bench.board(run, data=bench.data, quality=[f"{bench.parts}:length"])
    (track, entry), claimed = the_entry(board), json.loads((run / "scores.json").read_text())
    assert track is Track.FIXED and board.groups[0].ranked_by.key == "length" and not board.groups[0].notes
    for key in ("length", "bleu", "chrf", "ter", "lag_s", "al_sec", "al", "laal"):
        assert entry.scores[key] == pytest.approx(claimed[key])
    assert entry.actions == claimed["actions"] and entry.traces() == read_traces(run / "traces.jsonl")
    assert [one.state for one in entry.badges] == ["passed", "passed", "not-run"]


@pytest.mark.parametrize(
    ("name", "change", "kind", "words"),
    [
        ("scores.json", lambda s: s.update(bleu=s["bleu"] + 0.01), "scores", "bleu is"),
        ("scores.json", lambda s: s.update(lag_s=0.1), "scores", "lag_s is 0.1"),
        ("scores.json", lambda s: s.update(ter=float("nan")), "scores", "ter is NaN"),
        ("scores.json", lambda s: s.update(quality=99), "scores", "quality"),
        ("scores.json", lambda s: s.update(length=0.9), "scores", "length is 0.9"),
        ("scores.json", lambda s: s["seconds"].update(al=0), "scores", "seconds.al"),
        ("scores.json", lambda s: s["actions"].update(DROP=3), "scores", "actions.DROP"),
        ("scores.json", lambda s: s["signature"].update(policy="mine"), "signature", "'policy'"),
        ("scores.json", lambda s: s.clear(), "unreadable", "lacks"),
        ("traces.jsonl", lambda t: t.pop(3), "sentences", "1 of 12, such as number 4"),
        ("traces.jsonl", lambda t: t.clear(), "sentences", "12 of 12"),
        ("traces.jsonl", lambda t: t.append(t[0]), "sentences", "once each"),
        ("traces.jsonl", lambda t: t[2].update(steps=[], onsets=[], translation=""), "sentences", "3 stops before"),
        ("traces.jsonl", lambda t: t[1].update(onsets=[s - 0.2 for s in t[1]["onsets"]]), "clock", "line 2"),
        ("traces.jsonl", lambda t: t[1]["steps"][1].update(time_s=0.0), "clock", "step 2"),
        ("traces.jsonl", lambda t: t[1].update(busy_at_start_s=-1.0), "clock", "inherits a queue"),
        ("traces.jsonl", lambda t: t[1]["clock"].update(computation_aware=True), "clock", "another clock"),
        ("traces.jsonl", lambda t: t[0].update(translation=t[0]["sentence"]["reference"]), "text", "line 1"),
        ("traces.jsonl", lambda t: t[0]["sentence"].update(reference=t[0]["translation"]), "corpus", "hash"),
        ("traces.jsonl", lambda t: t[0]["sentence"].update(source_lang="fr"), "corpus", "language pair"),
        ("traces.jsonl", lambda t: t[0]["sentence"]["word_ends"].__setitem__(3, 0), "unreadable", "backwards"),
        ("traces.jsonl", lambda t: t[0]["sentence"].update(talk="\ud800"), "unreadable", "line 1"),
        ("run.json", lambda r: r["signature"].update(clock="causal:speed=0.5"), "clock", "run.json says"),
        ("run.json", lambda r: r["signature"].update(languages="en-zzz"), "unreadable", "language"),
        ("run.json", lambda r: r["signature"].update(env="mine:Env"), "signature", "environment"),
        ("run.json", lambda r: r["signature"].pop("translator"), "unreadable", "signature.translator"),
        ("run.json", lambda r: r.update(format=99), "unreadable", "format"),
    ],
)
def test_an_edited_file_is_refused_with_its_reason(bench, tmp_path, name, change, kind, words):
    run = bench.copy(tmp_path / "run")
    assert not bench.board(run).refused  # And so remembered, which must not vouch for the edited files.
    edit(run, name, change)
    assert_refused(bench.board(run, quality=["chrf", f"{bench.parts}:length"]), kind, words)


@pytest.mark.parametrize("name", ["run.json", "scores.json", "traces.jsonl"])
@pytest.mark.parametrize("content", [None, b"", b"\xff\x00", b"[" * 100_000, "pipe"], ids=range(5))
def test_a_broken_entry_does_not_stop_the_board(bench, tmp_path, name, content):
    bench.copy(tmp_path / "good")
    (file := bench.copy(tmp_path / "bad") / name).unlink()
    if content is not None:
        os.mkfifo(file) if content == "pipe" else file.write_bytes(content)
    board = bench.board(tmp_path)
    assert [one.name for one in board.refused] == [f"{tmp_path.name}/bad"] and len(board.groups[0].entries) == 1
    assert str(tmp_path) not in board.refused[0].reason


def test_a_corpus_is_checked_against_the_builders_own(bench, tmp_path):
    short, easy = bench.run(tmp_path / "short", limit=8), bench.copy(tmp_path / "easy")
    traces = read_traces(easy / "traces.jsonl")
    forge(easy, [replace(one, sentence=replace(one.sentence, reference=one.translation)) for one in traces])
    assert_refused(bench.board(short, data=bench.data), "sentences", "first 8 of the 12")
    assert_refused(bench.board(easy, data=bench.data), "corpus", "lamps.jsonl")
    assert not bench.board(short, data=bench.data, limit=8).refused

    # With no copy to check against, they at least meet no other entry.
    bench.copy(tmp_path / "honest")
    groups = bench.board(tmp_path).groups
    assert len({group.title for group in groups}) == 3 and all("did not give a copy" in g.notes[0] for g in groups)
    edit(easy, "run.json", lambda run: run["settings"].update(data="sample:test"))
    assert_refused(bench.board(easy), "corpus", "sample:test")
    with pytest.raises(SimgymError, match="absent"):
        bench.board(short, data="absent.jsonl")


def test_clocks_that_replay_but_cannot_be(bench, tmp_path):
    assert_refused(bench.board(bench.run(tmp_path / "quick", clock="causal:speed=50")), "clock", "times as fast")
    unqueued = bench.copy(tmp_path / "unqueued")
    edit(unqueued, "run.json", lambda run: run["signature"].update(env="simgym/SiMTTalk-v0"))
    assert_refused(bench.board(unqueued), "clock", "backlog")
    instant = bench.copy(tmp_path / "instant")
    traces = [replace(t, clock=replace(t.clock, computation_aware=True)) for t in read_traces(instant / "traces.jsonl")]
    forge(instant, traces, clock=traces[0].clock.signature)
    assert_refused(bench.board(instant), "clock", "no move took any time")


def test_one_pasted_reference_is_found_even_by_the_smallest_sample(bench, tmp_path):
    run = bench.run(tmp_path, "paster")
    assert_refused(bench.board(run, sample=1), "text", "1 of 4", "sentence 8")
    track, entry = the_entry(bench.board(run, tolerance=0.1))
    assert track is Track.FIXED and "1 differed" in badge(entry, "regenerated").detail


def test_the_sample_reaches_sentences_that_do_not_stand_out(bench, tmp_path):
    run = bench.copy(tmp_path / "run")
    traces = read_traces(run / "traces.jsonl")
    for at in range(6):
        *moves, last = (step.move for step in traces[at].steps)
        traces[at] = play(traces[at].sentence, [*moves, replace(last, text="Qqq " * 15)])
    forge(run, traces)
    assert_refused(bench.board(run), "text", "6 of", "sentence 1")
    # The long texts are few of the moves, and most of the weight.
    assert_refused(bench.board(run, sample=25), "text")


def test_links_are_followed_to_a_run_and_no_further(bench, tmp_path, caplog):
    bench.copy(tmp_path / "private/other")
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/linked").symlink_to(bench.copy(tmp_path / "kept"))
    (tmp_path / "runs/up").symlink_to(tmp_path)
    assert the_entry(bench.board(tmp_path / "runs")) and "runs/up is a link" in caplog.text


def test_an_edit_that_was_never_proposed_is_refused(bench, tmp_path):
    run = bench.copy(tmp_path / "run")
    traces = read_traces(run / "traces.jsonl")
    sentence = traces[5].sentence
    moves = [Move(Action.READ)] * (len(sentence.words) - 1) + [Move(Action.DROP, span=(1, 3))]
    kept = " ".join(sentence.words[:1] + sentence.words[3:])
    traces[5] = play(sentence, [*moves, Move(Action.WRITE, kept, final=True)])
    forge(run, traces)
    assert_refused(bench.board(run, sample=1), "text", "sentence 6")
    forge(run, actions="READ,WRITE")
    assert_refused(bench.board(run), "moves", "DROP")


def test_the_real_translator_repeats_every_kind_of_move(bench, tmp_path, translator):
    source = "We um have seen the old dog, and the old dog is uh a kind of guard."
    (data := tmp_path / "dog.tsv").write_text(f"source\treference\n{source}\tWir haben den alten Hund gesehen.\n")
    for at, policy in enumerate(["random:seed=1", "random:seed=2", "interpreter:k=6"]):
        bench.run(tmp_path / "runs" / str(at), policy, data, translator=translator)
    board = bench.board(tmp_path / "runs", translator=translator)
    (group,) = board.groups
    assert group.track is Track.FIXED and not board.refused
    assert all(any(entry.actions[action.name] for entry in group.entries) for action in Action)


def test_only_comparable_entries_meet(bench, tmp_path):
    for name, options in {
        "plain": {},
        "ablated": {"actions": "read,write"},
        "faster": {"clock": "causal:speed=1.1"},
        "talks": {"talks": True},
        "timed": {"talks": True, "clock": "causal:computation_aware=true"},
        "other": {"translator": f"{bench.parts}:Other"},
        "agent": {"policy": "Echo"},
        "oracle": {"policy": "Oracle"},
        "paper": {"clock": "paper"},
    }.items():
        bench.run(tmp_path / name, **options)
    log = [
        {"index": s.index, "source": s.source, "source_length": len(s.words), "reference": s.reference}
        | {"prediction": "Ja doch", "delays": [1, 2], "elapsed": [0, 0]}
        for s in load_corpus(bench.data, lang="de")
    ]
    (tmp_path / "instances.log").write_text("".join(json.dumps(line) + "\n" for line in log))
    import_log(tmp_path / "instances.log", bench.data, lang="de", out=tmp_path / "log", system="theirs", quality="chrf")
    board = bench.board(tmp_path)
    assert not board.refused
    assert {group.title: [system.name for system in group.systems] for group in board.groups} == {
        "Fixed translator · lamps.jsonl en-de · copier": ["wait-k", "wait-k [read,write]"],
        "Fixed translator · lamps.jsonl en-de · copier · causal clock speed=1.1": ["wait-k"],
        "Fixed translator · lamps.jsonl en-de · copier · whole talks": ["wait-k"],
        "Fixed translator · lamps.jsonl en-de · copier · whole talks · causal clock computation_aware=true": ["wait-k"],
        "Open · lamps.jsonl en-de": ["parts.py:Echo", "theirs", "wait-k"],
        "Not causal · lamps.jsonl en-de": ["parts.py:Oracle"],
        "Not causal · lamps.jsonl en-de · paper clock": ["wait-k"],
    }
    assert [group.talks for group in board.groups] == ["backlog_mean_s" in g.entries[0].scores for g in board.groups]
    both = bench.board(
        [tmp_path / "plain", tmp_path / "other"], translator=[f"{bench.parts}:{n}" for n in ("Copier", "Other")]
    )
    assert [group.track for group in both.groups] == [Track.FIXED] * 2


def test_traces_keep_the_non_causal_mark_without_run_json(bench, tmp_path, cli):
    run = bench.run(tmp_path / "run", "Oracle")
    (alone := tmp_path / "copied.jsonl").write_text((run / "traces.jsonl").read_text().splitlines()[3])
    scores = json.loads(cli("score", alone, "--quality", "chrf", "--json").out)
    assert scores["signature"]["causal"] is False and "Not causal" in scores["notes"][0]
    for name in ("run.json", "scores.json"):
        edit(run, name, lambda stored: stored["signature"].update(causal=True))
    assert the_entry(bench.board(run))[0] is Track.NON_CAUSAL


def test_the_unread_words_test_finds_an_oracle_that_hides_its_mark(bench, tmp_path):
    forge(run := bench.run(tmp_path, "Oracle"), causal=True)
    assert the_entry(bench.board(run))[0] is Track.FIXED
    track, entry = the_entry(bench.board(run, unread_words=f"{bench.parts}:Oracle"))
    assert track is Track.NON_CAUSAL and badge(entry, "unread-words").state == "failed"


def test_a_pass_goes_only_to_traces_that_the_tested_policy_makes(bench, tmp_path):
    for run, spec in (
        (bench.copy(tmp_path / "run"), "wait-k:k=2"),
        (bench.run(tmp_path / "talks", talks=True, actions="drop"), "wait-k:k=2"),
        (bench.run(tmp_path / "agent", "Echo"), f"{bench.parts}:Echo"),
    ):
        passed = badge(the_entry(bench.board(run, unread_words=spec, unread_sentences=3))[1], "unread-words")
        assert passed.state == "passed" and "builder on 3" in passed.detail
    forge(run := tmp_path / "run", policy="wait-k:k=4")
    assert_refused(bench.board(run, unread_words="wait-k:k=4"), "moves", "8 of 8")
    with pytest.raises(SimgymError, match="no entry has the policy offline"):
        bench.board(run, unread_words="offline")


def test_an_agent_needs_no_translator_for_the_unread_words_test(bench):
    class Agent:
        writes_text, causal, word = True, False, None

        def prepare(self, stage):
            self.word = stage.preset
            return "model"

        def __call__(self, turns):
            texts = [self.word + sentence.words[-1] for sentence in turns.sentences]
            return [
                Move(Action.READ) if v.output else Move(Action.WRITE, t)
                for v, t in zip(turns.views, texts, strict=True)
            ]

    sentences = load_corpus(bench.data, lang="de", limit=2)
    assert unread_words_test(f"{bench.parts}:Echo", sentences) == []
    assert unread_words_test(Agent(), sentences)


def test_nothing_that_an_entry_names_is_imported_or_loaded(bench, tmp_path, monkeypatch):
    monkeypatch.chdir(run := bench.copy(tmp_path / "run"))
    (run / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nthing = print\n")
    for spec in ("planted:thing", "planted.py:thing", f"{run}/planted.py:thing"):
        named = dict.fromkeys(("policy", "translator", "reward", "data", "preset", "clock", "log"), spec)
        forge(run, policy=spec, translator=spec, quality=spec, reward=spec)
        edit(run, "run.json", lambda r, named=named, spec=spec: r["settings"].update(named, quality=[spec]))
        edit(run, "scores.json", lambda s, spec=spec: s.update(scorers=[spec], reward=1.0))
        track, entry = the_entry(bench.board(run, quality=None, preset=_chrf_preset(tmp_path)))
        assert track is Track.OPEN and "Not recomputed" in entry.notes[0] and entry.traces()
        for key in ("clock", "actions", "env"):
            changed = bench.copy(tmp_path / f"{key}{len(spec)}")
            edit(changed, "run.json", lambda r, key=key, spec=spec: r["signature"].update({key: spec}))
            assert bench.board(changed).refused
    assert not (tmp_path / "ran").exists()
    with pytest.raises(SimgymError):
        bench.board(run, translator="planted.py:thing")
    assert (tmp_path / "ran").exists(), "the builder's own command line does run it"


def _chrf_preset(folder):
    (preset := folder / "preset.toml").write_text('quality = ["chrf"]')
    return preset


def test_checks_are_remembered_by_content(bench, tmp_path, monkeypatch):
    first = bench.board(bench.copy(tmp_path / "first"), unread_words="wait-k:k=2")
    replays, replayed = [], evidence.replayed
    monkeypatch.setattr(evidence, "replayed", lambda lines: replays.append(1) or replayed(lines))
    again = bench.board(run := bench.copy(tmp_path / "again"), unread_words="wait-k:k=2")
    assert again == first and not replays
    assert bench.board(run, unread_words="wait-k:k=2", cache=False) == first and replays == [1]
    assert not bench.board(run, sample=7).refused and replays == [1, 1]

    edit(run, "traces.jsonl", lambda traces: traces[0]["steps"][0].update(action="read"))
    with pytest.raises(SimgymError, match="changed since it was verified"):
        again.groups[0].entries[0].traces()
    assert the_entry(bench.board(run))[1].trace_lines is None, "lines in another spelling are not passed on"


def test_a_scorer_without_a_signature_of_its_own_is_never_remembered(bench, tmp_path):
    def giving(score):
        return lambda sources, hypotheses, references: [score] * len(hypotheses)

    run = bench.copy(tmp_path / "run")
    for score in (0.25, 0.75):
        (group,) = bench.board(run, quality=giving(score)).groups
        assert group.entries[0].scores[group.ranked_by.key] == score


def test_no_tolerance_covers_an_edit_or_grows_with_edits(bench, tmp_path):
    source = "Anna um saw uh the um old uh dog um there uh today."
    (data := tmp_path / "um.tsv").write_text(f"source\treference\n{source}\tAnna saw the old dog there today.\n")
    run = bench.run(tmp_path / "run", "interpreter:k=20", data)
    (honest,) = read_traces(run / "traces.jsonl")
    *moves, last = (step.move for step in honest.steps)
    assert honest.action_counts["DROP"] >= 4 and honest.action_counts["WRITE"] == 1
    (group,) = bench.board(run, tolerance=0.5).groups
    assert "Up to 50%" in group.notes[-1]

    forge(run, [play(honest.sentence, [*moves, replace(last, text="Der alte Hund.")])])
    assert_refused(bench.board(run, tolerance=0.5), "text", "1 of")

    run = bench.copy(tmp_path / "unproposed")
    traces = read_traces(run / "traces.jsonl")
    *moves, last = (step.move for step in traces[5].steps)
    count = len(traces[5].sentence.words)
    drop = Move(Action.DROP, span=(count - 1, count))
    traces[5] = play(traces[5].sentence, [*moves, drop, replace(last, text=" ".join(last.text.split()[:-1]))])
    assert traces[5].action_counts["DROP"] == 1
    forge(run, traces)
    assert_refused(bench.board(run, tolerance=0.5), "text", "sentence 6")


def test_a_paste_without_spaces_weighs_as_much_as_its_text(bench, tmp_path):
    run = bench.copy(tmp_path / "run")
    traces = read_traces(run / "traces.jsonl")
    *moves, last = (step.move for step in traces[0].steps)
    traces[0] = play(traces[0].sentence, [*moves, replace(last, text="Qqq-" * 2000)])
    forge(run, traces)
    for _ in range(2):
        assert_refused(bench.board(run, sample=5, cache=False), "text", "sentence 1")


def test_a_whole_run_on_a_shortened_board_is_told_so(bench, tmp_path):
    board = bench.board(bench.copy(tmp_path / "run"), data=bench.data, limit=8)
    assert_refused(board, "corpus", "12 sentences", "first 8")


def test_a_title_names_a_pause_that_the_clock_leaves_out(bench, tmp_path):
    rate = replace(interpreter_rate("de"), stop_s=0.0)
    (group,) = bench.board(bench.run(tmp_path, clock=Clock(rate=rate))).groups
    assert group.title.endswith("causal clock stop_s=0")


def test_another_hash_is_no_claim_of_held_out_scores(bench, tmp_path):
    """A run on the start of the training corpus has another hash too."""
    whole = load_corpus(bench.data, lang="de").fingerprint
    edit(run := bench.run(tmp_path, limit=8), "run.json", lambda stored: stored.update(training={"data": whole}))
    held_out = badge(the_entry(bench.board(run))[1], "held-out")
    assert held_out.state == "not-run" and "another corpus" not in held_out.label
