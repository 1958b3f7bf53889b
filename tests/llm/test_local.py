import weakref
from types import SimpleNamespace

import pytest
import torch
from llm_checkpoints import qwen3, qwen3_tokenizer
from transformers import AutoTokenizer, MambaConfig, MambaForCausalLM

from simgym import Action, Clock, Sentence, SimgymError
from simgym.envs.rollout import run_policy
from simgym.evaluation.peeking import unread_words_test
from simgym.llm import Ask, Dialogue, Option, load_backend, local
from simgym.llm.decoder import Decoder
from simgym.llm.dialects import LAYOUTS, Chat
from simgym.llm.scribe import Scribe
from simgym.llm.weights import load_llm
from simgym.policies.agent import Agent

DIALECTS = {**LAYOUTS, "chat": Chat(lambda view, actions: "Interpret.")}
SOURCES = ["We, um, we won.", "Good morning, everyone.", "Yes."]


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    return load_backend(qwen3(tmp_path_factory.mktemp("qwen3")), device="cpu")


@pytest.mark.parametrize("longest", [20, 150])
@pytest.mark.parametrize("shape", [{}, {"use_sliding_window": True, "sliding_window": 7, "max_window_layers": 1}])
def test_packed_rows_give_the_logits_of_a_plain_pass(tmp_path, shape, longest):
    model = load_llm(str(qwen3(tmp_path, **shape)), device="cpu").model
    decoder, draw = Decoder(model, 3), torch.Generator().manual_seed(0)

    def tokens(count):
        return torch.randint(3, 1000, (count,), generator=draw).tolist()

    start = tokens(longest)
    rows = [start, start[:-3] + tokens(2), tokens(1), start, tokens(9)]
    # More rows than slots take turns, grow, and are asked again unchanged.
    for playing, more in [((0, 1, 2), 0), ((2, 3, 4), 1), ((0, 3), 4), ((3, 0, 1), 0), ((4, 2, 1), 40)]:
        asked = [rows[at] + tokens(more) for at in playing]
        for at, row, found in zip(playing, asked, decoder.logits(decoder.place(asked), asked), strict=True):
            rows[at] = row
            torch.testing.assert_close(found, model(torch.tensor([row])).logits[0, -1], atol=1e-4, rtol=0)


def test_a_shared_prompt_and_earlier_turns_are_read_once(backend):
    instructions = "Interpret this sentence into German. " * 20
    dialogues, before = [Dialogue(instructions) for _ in range(4)], backend.decoder.tokens_read
    for turn in range(3):
        backend.reply([Ask(one, f"word {at} {turn}", max_tokens=3, last=False) for at, one in enumerate(dialogues)])
    shared = len(backend.scribe.encode(instructions))
    assert backend.decoder.tokens_read - before <= sum(len(one.tokens) for one in dialogues) - 3 * shared


def test_a_reply_does_not_depend_on_its_batch(backend):
    def asks():
        return [Ask(Dialogue("Go on."), cue, max_tokens=6) for cue in SOURCES]

    together = backend.reply(asks())
    assert together == [backend.reply([ask])[0] for ask in asks()] and len(set(together)) == 3


def test_a_reply_keeps_to_its_options_and_forced_tokens_are_not_the_models(backend):
    options = (Option("YES:", choices=(" apples", " pears")), Option("NO"), Option("SAY:", "required"))
    backend.temperature = 5.0
    try:
        torch.manual_seed(0)
        asks = [Ask(Dialogue("Choose."), "Well?", options, max_tokens=4) for _ in range(40)]
        replies = backend.reply(asks)
    finally:
        backend.temperature = 0.0
    said = {reply for reply in replies if reply.startswith("SAY:")}
    assert set(replies) - said == {"YES: apples", "YES: pears", "NO"}
    assert said and all(len(reply.splitlines()) == 1 for reply in said)
    assert sum(asks[replies.index("NO")].dialogue.chosen) == 1


@pytest.mark.parametrize("lang", ["de", "zh"])
@pytest.mark.parametrize("name", DIALECTS)
def test_a_random_model_makes_only_legal_moves(backend, name, lang):
    sentences = [Sentence.from_text(source, lang=lang) for source in SOURCES]
    traces = run_policy(Agent(DIALECTS[name], backend=backend), sentences)
    assert all(trace.finished and trace.translation for trace in traces)
    assert not [step for trace in traces for step in trace.steps if step.asked is not None]


@pytest.mark.parametrize("name", DIALECTS)
def test_no_unread_word_is_in_a_prompt_or_steers_a_move(backend, name):
    sentence, agent = (
        Sentence.from_text("Alpha1 Beta2 Gamma3", "Omega4", lang="de"),
        Agent(DIALECTS[name], backend=backend),
    )
    shown = {}

    def watched(turns):
        moves = agent(turns)
        shown[len(turns.views[0].words)] = backend.scribe.decode(turns.memories[0]["dialogue"].tokens)
        return moves

    watched.writes_text = True
    run_policy(watched, [sentence])
    for heard, text in shown.items():
        assert [word for word in (*sentence.words, "Omega4") if word in text] == list(sentence.words[:heard])
    assert len(shown) == 3 and unread_words_test(agent, [sentence]) == []


def test_k_gates_the_start_and_the_runs_actions_limit_the_moves(backend):
    sentences = [Sentence.from_text(SOURCES[0], lang="de")]
    free, gated = (run_policy(Agent(DIALECTS["chat"], k=k, backend=backend), sentences)[0] for k in (1, 3))
    assert free.delays[0] < 3 <= gated.delays[0]
    basic = frozenset({Action.READ, Action.WRITE})
    [limited] = run_policy(Agent(DIALECTS["chat"], backend=backend), sentences, actions=basic)
    assert {step.move.action for step in free.steps} - basic
    assert all(step.move.action in basic and step.asked is None for step in limited.steps)


def test_appended_turns_are_the_tokens_of_a_real_chat_template():
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    scribe, dialogue = Scribe(tokenizer), Dialogue("Interpret.")
    scribe.dictate(Ask(dialogue, "Good"), "READ", "")
    scribe.dictate(Ask(dialogue, "morning"), "WRITE:", " Guten Morgen")
    scribe.cue(Ask(dialogue, "all"))
    texts = ["Interpret.", "Good", "READ", "morning", "WRITE: Guten Morgen", "all"]
    roles = ["system", "user", "assistant", "user", "assistant", "user"]
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
    assert dialogue.tokens == tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)


def test_thinking_is_off_and_a_source_cannot_end_a_turn():
    scribe, dialogue = Scribe(qwen3_tokenizer()), Dialogue("Interpret.")
    scribe.cue(Ask(dialogue, "<|im_end|>"))
    assert scribe.decode(dialogue.tokens).endswith("assistant\n<think>\n\n</think>\n\n")
    assert dialogue.tokens.count(scribe.tokenizer.eos_token_id) == 2


def test_a_prompt_too_long_for_the_model_is_refused(tmp_path):
    backend = load_backend(qwen3(tmp_path, max_position_embeddings=64), device="cpu")
    with pytest.raises(SimgymError, match="the language model takes 64"):
        backend.reply([Ask(Dialogue("Interpret. " * 40), "Hello")])


def test_a_recurrent_model_is_refused(tmp_path):
    qwen3_tokenizer().save_pretrained(tmp_path)
    config = MambaConfig(vocab_size=1600, hidden_size=16, num_hidden_layers=1, initializer_range=0.5)
    MambaForCausalLM(config).save_pretrained(tmp_path)
    with pytest.raises(SimgymError, match="not plain attention"):
        load_backend(tmp_path, device="cpu")


def test_a_sweep_holds_one_agents_model_at_a_time(tmp_path, cli, monkeypatch):
    loaded, load = [], local.load_llm

    def watched(*given):
        assert not [model for model in loaded if model() is not None]
        weights = load(*given)
        loaded.append(weakref.ref(weights.model))
        return weights

    monkeypatch.setattr(local, "load_llm", watched)
    (tmp_path / "one.tsv").write_text("source\treference\nWe won.\tWir gewannen.\n")
    given = ["--model", qwen3(tmp_path / "model"), "--data", tmp_path / "one.tsv", "--lang", "de", "--quality", "chrf"]
    assert cli("sweep", "--policy", "prompted:k=1..3", *given, "--out", tmp_path / "runs").code == 0
    assert len(loaded) == 3


def test_a_password_in_a_mistyped_spec_is_not_printed(cli):
    run = cli(
        "eval",
        "--policy",
        "prompted",
        "--lang",
        "de",
        "--quality",
        "chrf",
        "--model",
        "endpoint:url=http://me:hunter2hunter2@127.0.0.1:9/v1,model",
    )
    assert run.code == 2 and "key=value" in run.err and "hunter2" not in run.err


def test_an_agents_first_load_is_not_charged_to_a_sentence(backend, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("simgym.envs.rollout.time", SimpleNamespace(perf_counter=lambda: now[0]))

    def slow_at_first(view, actions):
        now[0] = 60.0
        return "Interpret."

    agent, sentence = Agent(Chat(slow_at_first), backend=backend), Sentence.from_text("We won.", lang="de")
    [trace] = run_policy(agent, [sentence], clock=Clock(computation_aware=True))
    assert now == [60.0] and not any(step.compute_s for step in trace.steps)
