import json
import logging
import threading
import time
import traceback

import pytest
from mock_llm import Raw, mock_llm

from simgym.core.errors import SimgymError
from simgym.llm import Ask, Dialogue, load_backend
from simgym.runtime.remote import without_secrets

KEY = "made-up-key-0123456789"
SOURCES = ["Good morning.", "The train leaves at noon.", "We measured the lag of every model twice."]


def cue_of(asked):
    return asked["messages"][-1]["content"]


def shout(asked):
    return cue_of(asked).upper()


def interpret(asked):
    return "WRITE: " + cue_of(asked).removesuffix(" [END]")


def asks(*cues):
    return [Ask(Dialogue("Shout."), cue) for cue in cues]


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("SIMGYM_LLM_API_KEY", KEY)
    monkeypatch.setenv("SIMGYM_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("SIMGYM_LLM_URL", raising=False)
    with mock_llm(shout) as server:
        yield server


@pytest.fixture
def run(cli, tmp_path):
    data = tmp_path / "data.jsonl"
    data.write_text("".join(json.dumps({"source": one, "reference": one}) + "\n" for one in SOURCES))
    common = "--policy", "prompted", "--lang", "de", "--data", data, "--quality", "chrf", "--json"
    return lambda model, *more: cli("eval", *common, "--model", model, "--out", tmp_path / "run", *more)


def test_a_dialogue_becomes_messages_and_is_asked_once(server):
    backend, (ask,) = load_backend(server.spec), asks("one")
    assert backend.reply([ask, *asks("one")]) == ["ONE", "ONE"]
    assert backend.reply([Ask(ask.dialogue, "two", max_tokens=8)]) == ["TWO"]
    said = [("system", "Shout."), ("user", "one"), ("assistant", "ONE"), ("user", "two")]
    assert server.seen[1] == {
        "model": "mock",
        "messages": [{"role": role, "content": content} for role, content in said],
        "max_tokens": 40,
        "temperature": 0,
        "chat_template_kwargs": {"enable_thinking": False},
    }
    assert server.last_headers["Authorization"] == f"Bearer {KEY}"
    assert load_backend(server.spec).reply(asks("one")) == ["ONE"] and len(server.seen) == 2
    for other in (load_backend(server.spec, cache=False), load_backend(f"{server.spec},temperature=0.5")):
        other.reply(asks("one"))
    assert len(server.seen) == 4
    with mock_llm(lambda _: "another model") as second:
        assert load_backend(second.spec).reply(asks("one")) == ["another model"]
    with pytest.raises(SimgymError, match="local model"):
        backend.reply([Ask(Dialogue(chat=False), "one")])


def test_concurrency_is_reached_and_not_passed(server):
    together, active, most = threading.Barrier(3), set(), []

    def answer(asked):
        active.add(cue_of(asked))
        together.wait(20)
        most.append(len(active))
        active.remove(cue_of(asked))
        return shout(asked)

    server.answer = answer
    assert load_backend(f"{server.spec},concurrency=3").reply(asks(*"abcdefghi")) == list("ABCDEFGHI")
    assert max(most) == 3


def test_retry_after_is_honoured(server):
    times = []

    def answer(asked):
        times.append(time.monotonic())
        return shout(asked) if len(times) > 1 else Raw(429, "slow down", (("Retry-After", "1"),))

    server.answer = answer
    assert load_backend(server.spec).reply(asks("a")) == ["A"]
    assert times[1] - times[0] >= 1  # The client's own first pause is at most 0.5 s.


FAULTS = [
    (Raw(429, "slow down"), "status 429. slow down"),
    (Raw(500, "oops"), "status 500. oops"),
    (Raw(200, "<html>Sign in"), "sent no chat completion. <html>Sign in"),
    (Raw(200, ""), "sent no chat completion."),
    (Raw(200, '{"choices": []}'), "sent no chat completion."),
    (Raw(200, '{"choices": [{"message": {"content": 7}}]}'), "sent no chat completion."),
]


@pytest.mark.parametrize(("fault", "cause"), FAULTS)
def test_a_fault_is_retried_and_loses_no_reply(server, fault, cause):
    backend, batch = load_backend(f"{server.spec},retries=2,concurrency=1"), asks(*"abcd")
    server.answer = lambda asked: fault if cue_of(asked) == "c" else shout(asked)
    with pytest.raises(SimgymError, match=cause):
        backend.reply(batch)
    assert "".join(map(cue_of, server.seen)) == "abccc" and not any(ask.dialogue.turns for ask in batch)
    server.seen.clear()
    server.answer = lambda asked: fault if len(server.seen) == 1 else shout(asked)
    assert backend.reply(batch) == list("ABCD")
    assert "".join(map(cue_of, server.seen)) == "ccd"


def test_a_time_out_keeps_the_replies_under_way(server):
    arrived = threading.Event()

    def answer(asked):
        if cue_of(asked) == "a":
            server.ended.wait(30)
        arrived.set()
        return shout(asked)

    server.answer = answer
    with pytest.raises(SimgymError, match="within 1 s"):
        load_backend(f"{server.spec},timeout_s=1,retries=0").reply(asks("a", "b"))
    server.answer = lambda _: "new"
    assert arrived.is_set() and load_backend(server.spec).reply(asks("a", "b")) == ["new", "B"]


@pytest.mark.parametrize(
    ("content", "reply"),
    [
        (None, ""),
        (" \n", ""),
        ("<think>Let me see", ""),
        ("<think>Hm.</think>\n\nJa", "Ja"),
        ("Hm.</think>Ja", "Ja"),
        ([{"type": "thinking"}, {"type": "text", "text": "Ja"}], "Ja"),
        ("Ja\ud83d", "Ja"),
    ],
)
def test_replies_are_plain_text_and_an_empty_one_is_asked_again(server, content, reply):
    server.answer = lambda _: content
    backend = load_backend(server.spec)
    assert backend.reply(asks("a")) == backend.reply(asks("a")) == [reply]
    assert len(server.seen) == (1 if reply else 2)


def test_a_strict_server_gets_the_fields_that_it_takes(server, caplog):
    complaints = {
        "chat_template_kwargs": "Unrecognized request argument supplied: chat_template_kwargs",
        "max_tokens": "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
        "temperature": "'temperature' does not support 0 with this model.",
    }
    server.answer = lambda asked: next((Raw(400, complaints[key]) for key in complaints if key in asked), "fine")
    assert load_backend(f"{server.spec},temperature=default").reply(asks("a", "b")) == ["fine"] * 2
    assert caplog.text.count("no switch for thinking") == 1 and "max_completion_tokens" in server.seen[-1]
    with pytest.raises(SimgymError, match="Pass temperature=default"):
        load_backend(server.spec).reply(asks("a"))


@pytest.mark.parametrize("reply", ["", "Sure! Here is my translation.", "DROP: unheard", "CUT: Hallo"])
def test_illegal_moves_are_counted(server, run, reply):
    server.answer = lambda asked: reply if cue_of(asked) in ("Good", "train") else interpret(asked)
    result = run(server.spec, "--actions", "drop")
    assert result.code == 0 and json.loads(result.out)["masked"] == 2


def test_a_run_resumes_and_holds_no_key(server, run, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    server.answer = lambda asked: Raw(401, f"bad key {KEY}") if cue_of(asked) == "every" else interpret(asked)
    failed = run(server.spec)
    assert failed.code == 2 and "Check the key in SIMGYM_LLM_API_KEY. bad key [key]" in failed.err
    assert len((tmp_path / "run/journal.jsonl").read_text().splitlines()) == 2
    server.seen.clear()
    server.answer = lambda asked: f"{interpret(asked)}\nYour key is {KEY}."
    resumed = run(server.spec)
    assert list(map(cue_of, server.seen)) == ["every", "model", "twice. [END]"]
    scores = json.loads(resumed.out)
    assert (scores["masked"], scores["chrf"]) == (0, 100)
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"Your key is [key]" in stored and KEY.encode() not in stored
    assert KEY not in failed.err + resumed.out + resumed.err + caplog.text


def test_a_key_on_the_command_line_is_refused_before_anything_is_written(server, run, tmp_path):
    other = "sk-abcdefghijklmnopqrstuvwx"
    for spec in (
        server.spec.replace("//", f"//me:{other}@"),
        f"{server.spec}?key={other}",
        f"{server.spec}/{other}",
        f"{server.spec}/{KEY}",
        f"{server.spec},api_key={other}",
        server.spec.replace("mock", KEY),
    ):
        result = run(spec)
        assert result.code == 2 and KEY not in result.err and other not in result.err
    assert not server.seen and not (tmp_path / "run").exists()


def test_the_url_may_come_from_the_environment_and_openais_key_stays_at_home(server, monkeypatch):
    with pytest.raises(SimgymError, match="needs the option url"):
        load_backend("endpoint:model=mock")
    monkeypatch.setenv("SIMGYM_LLM_URL", f"{server.url}/private")
    monkeypatch.delenv("SIMGYM_LLM_API_KEY")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.answer = lambda _: Raw(404)
    with pytest.raises(SimgymError, match="status 404") as refused:
        load_backend("endpoint:model=mock").reply(asks("a"))
    assert KEY not in str(server.last_headers) and "private" not in "".join(traceback.format_exception(refused.value))


def test_a_quoted_spec_can_be_cleared_of_secrets():
    said = "In 'url=http://me:p@ss@host/v1?key=abc,sk-abcdefghijklmnopqrstuvwx', is hf_models_of_last_year meant?"
    assert without_secrets(said) == "In 'url=http://[hidden]@host/v1?[hidden],[key]', is hf_models_of_last_year meant?"
