"""`simgym references`, from a backend and through Batch API files."""

import json
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import pytest
from llm_checkpoints import qwen3
from mock_llm import Raw, mock_llm

from simgym import Sentence, load_corpus
from simgym.data.references.replies import judge
from simgym.data.references.styles import COMBINATIONS, SALAMI

GERMAN = {
    "We um trained the model.": "Wir haben das Modell trainiert.",
    "Thank you.": "Danke schön.",
    "The model is small.": "Es ist klein.",
}
ROWS = [
    {"talk": "a", "source": "We um trained the model.", "reference": "Wir äh übten.", "duration_s": 2.5},
    {"talk": "a", "source": "The model is small.", "reference": "Klein.", "word_ends": [0.2, 0.7, 0.9, 1.5]},
    {"talk": "a", "source": "Thank you.", "reference": "Danke."},
    {"talk": "b", "source": "Thank you.", "reference": "Dank.", "offset_s": 4.0},
]


def source_of(body):
    return body["messages"][-1]["content"].rpartition("German: ")[2]


def answer(body):
    return json.dumps({"translation": GERMAN[source_of(body)]})


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def result(request, content=None, finish_reason="stop", created=1):
    content = answer(request["body"]) if content is None else content
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    body = {"id": f"chat-{created}", "created": created, "model": "big-2026", "choices": [choice]}
    return {"custom_id": request["custom_id"], "response": {"status_code": 200.0, "body": body}, "error": None}


@pytest.fixture
def save(tmp_path):
    def save(name, *lines):
        (tmp_path / name).write_text("".join((x if isinstance(x, str) else json.dumps(x)) + "\n" for x in lines))
        return tmp_path / name

    return save


@pytest.fixture
def data(save):
    return save("data.jsonl", *ROWS)


@pytest.fixture
def run(cli, data, tmp_path):
    def run(*more, out="out"):
        done = cli("references", "--data", data, "--lang", "de", "--out", tmp_path / out, *more)
        done.summary = json.loads(done.out) if "--json" in more and done.code < 2 else None
        return done

    return run


@pytest.fixture
def batch(run):
    return lambda *more, **where: run("--batch", "big", "--actions", "drop", "--json", *more, **where)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with mock_llm(answer) as server:
        yield server


def check_corpus(path, data):
    original = load_corpus(data, lang="de")
    written = load_corpus(path, lang="de")
    assert list(written) == [replace(one, reference=GERMAN[one.source]) for one in original]
    assert written.timing == original.timing


def test_each_style_has_its_own_name_and_rules():
    styles = [SALAMI, *COMBINATIONS]
    assert len({one.name for one in styles}) == len({one.instructions("en", "de") for one in styles}) == 17
    for style in COMBINATIONS:
        assert ("fillers" in style.instructions("en", "zh")) == ("drop" in style.name)


@pytest.mark.parametrize(
    "reply, fault",
    [
        ('<think>Hm.</think>```json\n{"translation": " Es ist\\n klein. "}\n```', ""),
        (" ", "empty"),
        ('{"translation": "..."}', "empty"),
        ('{"translation": "<the German text>"}', "empty"),
        ("Es ist klein.", "malformed"),
        ('["Es ist klein."]', "malformed"),
        ('{"translation": ["Es ist klein."]}', "malformed"),
        ('{"translation": "Es ist", "translation": "klein."}', "malformed"),
        ('{"translation": "Es ist \\ud83d"}', "malformed"),
        ('{"translation": "Es ist kle', "cut short"),
        ('{"translation": "Es"}', "wrong length"),
        (json.dumps({"translation": "Es ist klein. " * 20}), "wrong length"),
        ('{"translation": "The model which was trained last year is a rather small one."}', "not translated"),
    ],
)
def test_only_a_whole_translation_is_a_reference(reply, fault):
    sentence = Sentence.from_text("The model that we trained last year is really rather small, too.", lang="de")
    assert judge(reply, sentence)[:2] == (reply if fault else "Es ist klein.", fault)


def test_an_endpoint_writes_marked_corpora_with_talks_and_times(run, server, data, tmp_path):
    asked = "--model", server.spec, "--no-cache", "--salami", "--actions", "drop,cut", "--actions", "summary+pronoun"
    done = run(*asked)
    assert done.code == 0 and "10 of 10 distinct requests" in done.out and len(server.seen) == 10
    for name in ("salami", "cut+drop", "summary+pronoun"):
        check_corpus(path := tmp_path / "out" / f"{name}.jsonl", data)
        marks = [line["model_written"] for line in lines_of(path)]
        assert all(mark["style"] == name and "model=mock" in mark["model"] for mark in marks)
    cues = [(one["messages"][0]["content"], one["messages"][1]["content"]) for one in server.seen]
    assert {"pronoun" in system for system, cue in cues if "Said before" in cue} == {True}
    assert not any(row["reference"] in system + cue for row in ROWS for system, cue in cues)

    edited = "".join(path.read_text().replace("klein", "winzig").splitlines(keepends=True)[:2])
    path.write_text(edited)
    assert run(*asked).code == 0 and len(server.seen) == 10 and path.read_text() == edited
    other = run(*asked, "--limit", 2)
    assert other.code == 2 and "--overwrite" in other.err
    assert run(*asked, "--limit", 2, "--overwrite").code == 0 and len(server.seen) == 10
    assert "winzig" not in path.read_text()


def test_bad_replies_are_retried_and_never_stored(run, server, data, tmp_path):
    asked = "--model", server.spec, "--no-cache", "--actions", "drop", "--json"
    bad = iter(['{"translation": "Es ist', "", "Gern!"])
    server.answer = lambda body: next(bad) if "small" in source_of(body) else answer(body)
    done, path = run(*asked), tmp_path / "out" / "drop.jsonl"
    assert done.code == 1 and not path.exists()
    [lacking] = done.summary["lacking"]
    assert lacking["place"].endswith("line 2") and lacking["cause"] == "cut short, empty, malformed"
    tries = [body for body in server.seen if "small" in source_of(body)]
    assert len({body["messages"][0]["content"] for body in tries}) == 3
    assert tries[1]["max_tokens"] > tries[0]["max_tokens"]

    assert run(*asked, "--attempts", 0, "--skip-failed").code == 0
    kept = [(one.source, one.offset_s) for one in load_corpus(data, lang="de") if "small" not in one.source]
    assert [(one.source, one.offset_s) for one in load_corpus(path, lang="de")] == kept
    server.answer = answer
    assert run(*asked).summary["new"] == 1
    check_corpus(path, data)


def test_a_run_resumes_after_a_failing_server_and_a_torn_line(run, server, data, tmp_path):
    asked = "--model", f"{server.spec},concurrency=1,retries=0", "--no-cache", "--salami", "--actions", "none"
    server.answer = lambda body: answer(body) if len(server.seen) <= 4 else Raw(500)
    assert run(*asked).code == 2
    with (log := tmp_path / "out" / "replies.log").open("ab") as file:
        file.write('["abc", "attempt 1", ["Grü'.encode()[:-1])
    server.answer, server.seen = answer, []
    assert run(*asked).code == 0 and len(server.seen) == 2 and len(lines_of(log)) == 6
    check_corpus(tmp_path / "out" / "none.jsonl", data)
    log.write_text("{}\n" + log.read_text())
    assert "replies.log, line 1: it is damaged" in run(*asked).err


def test_a_local_model_that_babbles_writes_no_corpus(run, tmp_path):
    done = run("--model", qwen3(tmp_path / "qwen3"), "--device", "cpu", "--salami", "--attempts", 1, "--json")
    assert done.code == 1 and done.summary["done"] == 0 and not (tmp_path / "out" / "salami.jsonl").exists()
    replies = [reply for _, _, reply in lines_of(tmp_path / "out" / "replies.log")]
    assert len(replies) == 3 and all(text.startswith('{"translation": "') and fault for text, fault, _ in replies)


def test_requests_are_deduplicated_hashed_sharded_and_repeatable(batch):
    done = batch("--shard-size", 2)
    shards = list(map(lines_of, done.summary["request_files"]))
    requests = [request for shard in shards for request in shard]
    assert done.code == 0 and list(map(len, shards)) == [2, 1]
    assert sorted(source_of(request["body"]) for request in requests) == sorted(GERMAN)
    assert all(one["url"] == "/v1/chat/completions" and int(one["custom_id"], 16) for one in requests)
    fixed = {"model": "big", "temperature": 0, "seed": 0, "response_format": {"type": "json_object"}}
    assert fixed.items() <= requests[0]["body"].items()
    assert batch("--shard-size", 2).summary == done.summary
    assert lines_of(*batch(out="again").summary["request_files"]) == requests
    reseeded = lines_of(*batch("--seed", 1, out="other").summary["request_files"])
    assert not {one["custom_id"] for one in reseeded} & {one["custom_id"] for one in requests}


def test_bad_lines_are_reported_and_asked_for_again(batch, save, data, tmp_path):
    first, second, third = lines_of(*batch().summary["request_files"])
    failed = {"custom_id": first["custom_id"], "response": None, "error": {"code": "x", "message": "Expired."}}
    busy = {"custom_id": first["custom_id"], "response": {"status_code": 429, "body": {}}}
    lines = failed, busy, result(second, finish_reason="length"), {**failed, "custom_id": "other"}, '{"custom_id": "a'
    done = batch("--results", save("one.jsonl", *lines))
    assert done.code == 1 and done.summary["done"] == 0
    problems = [(one["kind"], one["place"][-1]) for one in done.summary["problems"]]
    assert problems == [("failed", "1"), ("failed", "2"), ("cut short", "3"), ("unknown", "4"), ("unreadable", "5")]
    assert [one["cause"] for one in done.summary["lacking"]] == ["failed", "cut short", "missing"]
    assert batch("--results", tmp_path / "one.jsonl").summary == done.summary
    retries = lines_of(*done.summary["request_files"])
    assert retries[::2] == [first, third] and retries[1]["custom_id"] == second["custom_id"]
    assert retries[1]["body"]["max_completion_tokens"] > second["body"]["max_completion_tokens"]

    done = batch("--results", save("two.jsonl", *map(result, retries[::-1])))
    assert done.code == 0 and done.summary["request_files"] == []
    check_corpus(path := tmp_path / "out" / "drop.jsonl", data)
    assert lines_of(path)[0]["model_written"]["served_as"] == "big-2026"


def test_the_order_of_result_files_does_not_matter(batch, save, data, tmp_path):
    first, second, third = lines_of(*batch().summary["request_files"])
    files = [
        save("a.jsonl", result(first), result(second, ""), result(third)),
        save("b.jsonl", result(first, '{"translation": "Anders gesagt."}', created=9), result(third)),
        save("c.jsonl", result(second, created=5)),
    ]
    for at, order in enumerate(permutations(files)):
        done = batch(*(part for file in order for part in ("--results", file)), out=str(at))
        assert sorted(one["kind"] for one in done.summary["problems"]) == ["conflicting", "duplicate", "empty"]
        check_corpus(tmp_path / str(at) / "drop.jsonl", data)


def test_wrong_input_gets_a_message(run, batch, save, data, tmp_path):
    [shard] = batch().summary["request_files"]
    good = save("good.jsonl", *map(result, lines_of(shard)))
    for done, cause in [
        (batch("--results", shard), "this is a request"),
        (batch("--results", good, "--results", data), "data.jsonl is not a Batch API result file"),
        (batch("--results", good, "--seed", 1), "Give the same data"),
        (batch("--results", tmp_path / "none.jsonl"), "Cannot read"),
        (batch("--results", save("empty.jsonl")), "There is nothing in"),
        (batch("--model", "other"), "in place of --model"),
        (batch("--actions", "dorp"), "dorp"),
        (run("--salami", "--results", good), "go with --batch"),
        (run("--batch", "big"), "Say which references"),
    ]:
        assert done.code == 2 and cause in done.err
    assert not (tmp_path / "out" / "replies.log").exists()
