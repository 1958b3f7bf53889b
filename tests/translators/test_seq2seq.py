import json
import pickle
import shutil

import numpy as np
import pytest
import seq2seq_checkpoints
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer

from simgym import SimgymError, load_corpus, load_policy, load_translator
from simgym.envs.rollout import run_policy
from simgym.runtime.models import load_weights, model_id
from simgym.translators import State
from simgym.translators.engines import linear
from simgym.translators.engines.plain import encode
from simgym.translators.prompts import language_prompt

T5 = "google-t5/t5-small"


def states(source_lang="en", lang="de", count=6):
    """Prefixes of sources, each with a shorter prefix of its reference as the output."""
    made = []
    for at, sentence in enumerate(load_corpus("sample", lang=lang, source_lang=source_lang, limit=count)):
        output = sentence.reference[:at] if lang == "zh" else " ".join(sentence.reference.split()[:at])
        made += [State(sentence.words[: at + 3], output), State(sentence.words, output)]
    return made


def load(spec, **languages):
    return load_translator(str(spec), **{"lang": "de", **languages}, device="cpu", cache=False)


@pytest.fixture(scope="module")
def marian(tmp_path_factory):
    return seq2seq_checkpoints.marian(tmp_path_factory.mktemp("marian") / "en-de")


def assert_alike(fast, plain, asked):
    for one, other in zip(fast.next_words(asked), plain.next_words(asked), strict=True):
        assert (one.text, one.is_last) == (other.text, other.is_last)
        assert [*one[1:6], *one.attention] == pytest.approx([*other[1:6], *other.attention], abs=2e-3)
    assert fast.complete(asked) == plain.complete(asked)
    assert fast.shorten(asked[:4]) == plain.shorten(asked[:4])


def test_the_fast_engine_equals_transformers_on_t5_small():
    fast, plain = load(f"{T5}:precision=fp32"), load(f"{T5}:engine=plain")
    assert_alike(fast, plain, states(count=3))

    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(T5), AutoTokenizer.from_pretrained(T5)
    source = "Our bees visit thousands of flowers, and they never get lost."
    inputs = tokenizer(f"translate English to German: {source}", return_tensors="pt")
    generated = tokenizer.decode(model.generate(**inputs, max_new_tokens=60)[0], skip_special_tokens=True)
    assert fast.complete([State(tuple(source.split()), "")]) == [generated]


@pytest.mark.parametrize(("source_lang", "lang"), [("en", "de"), ("en", "zh"), ("zh", "en")])
def test_the_fast_engine_equals_transformers_on_marian(tmp_path, source_lang, lang):
    folder = seq2seq_checkpoints.marian(tmp_path / "model", source_lang, lang)
    pair = {"source_lang": source_lang, "lang": lang}
    asked = states(source_lang, lang, 4)
    assert_alike(load(f"{folder}:precision=fp32", **pair), load(f"{folder}:engine=plain", **pair), asked)
    translator = load(folder, **pair)
    guesses = translator.next_words(asked)
    assert [len(guess.attention) for guess in guesses] == [len(state.source) for state in asked]
    traces = run_policy(load_policy("random"), load_corpus("sample", **pair, limit=3), translator)
    assert all(trace.finished and trace.translation for trace in traces)


def test_the_fast_engine_equals_transformers_on_a_gated_t5(tmp_path):
    folder = seq2seq_checkpoints.gated_t5(tmp_path)
    assert_alike(load(f"{folder}:precision=fp32"), load(f"{folder}:engine=plain"), states(count=2))


@pytest.mark.parametrize("model", ["t5", "marian"])
def test_both_engines_honour_a_unidirectional_encoder(model, marian, tmp_path):
    folder, asked = tmp_path / "model", states(count=2)
    if model == "t5":
        seq2seq_checkpoints.t5(folder, {"vocab_size": 2000, "d_model": 32, "d_ff": 64, "num_layers": 2})
    else:
        shutil.copytree(marian, folder)
    both_ways = load(f"{folder}:precision=fp32")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"unidirectional_encoder": True}))
    fast, plain = load(f"{folder}:precision=fp32"), load(f"{folder}:engine=plain")
    assert_alike(fast, plain, asked)
    assert fast.signature != both_ways.signature
    assert fast.next_words(asked) != both_ways.next_words(asked)
    tokens = torch.tensor([[5, 6, 7, 8], [5, 6, 9, 9]])
    one, other = encode(plain.engine.model, tokens, torch.ones_like(tokens))
    assert [torch.allclose(*pair, atol=1e-5) for pair in zip(one, other, strict=True)] == [True, True, False, False]


@pytest.mark.parametrize("model", ["t5", "marian"])
def test_an_int8_answer_is_the_same_to_the_bit_in_any_batch_and_after_any_history(model, marian):
    spec, asked = T5 if model == "t5" else marian, states()
    together, alone = load(spec), load(spec)
    completions = [alone.complete([state])[0] for state in asked[:4]]
    assert together.next_words(asked) == [alone.next_words([state])[0] for state in reversed(asked)][::-1]
    assert together.complete(asked)[:4] == completions


def test_int8_gives_the_same_sums_without_int8_instructions(monkeypatch):
    random = np.random.default_rng(0)
    weight, x = torch.tensor(random.normal(size=(96, 2048)), dtype=torch.float32), random.normal(size=(37, 2048))
    native = linear.Int8Linear(weight)(x.astype(np.float32))
    monkeypatch.setattr(linear, "has_int8_kernels", lambda: False)
    assert np.array_equal(native, linear.Int8Linear(weight)(x.astype(np.float32)))
    assert np.abs(native - x @ weight.numpy().T).mean() < 0.02 * np.abs(native).mean()


def test_word_by_word_gives_the_whole_translation(translator):
    source, output = ("I", "think", "that", "the", "house", "is", "very", "old."), ""
    while text := translator.next_words([State(source, output)])[0].text:
        output += text if text[0] == "," or not output else f" {text}"
    assert output == "Ich denke, das Haus ist sehr alt"
    assert translator.complete([State(source, ""), State(source, output)]) == [output + ".", "."]


def test_attention_points_at_the_translated_word(translator):
    source = ("The", "dog", "sleeps", "in", "the", "garden.")
    guesses = translator.next_words([State(source, "Der"), State(source, "Der Hund schläft im")])
    assert [(guess.text, source[guess.aligned]) for guess in guesses] == [("Hund", "dog"), ("Garten", "garden.")]


def test_a_state_is_computed_once_and_survives_the_process(translator):
    asked = [State(("A", "very", "rare", "walrus"), "")] * 3
    before = translator.memo.misses
    answers = translator.next_words(asked)
    assert translator.memo.misses == before + 1
    twin = pickle.loads(pickle.dumps(translator))
    assert (twin.next_words(asked), twin.memo.misses) == (answers, 0)


def test_a_source_that_is_too_long_is_refused_not_cut(translator):
    with pytest.raises(SimgymError, match="longer than the translator's 512 tokens"):
        translator.next_words([State(("word",) * 600, "")])


def test_marian_gets_its_language_token(tmp_path):
    folder = seq2seq_checkpoints.marian(tmp_path / "m", "en", "zh", [">>yue<<", ">>cmn_Hant<<", ">>cmn_Hans<<"])
    answers = [
        load(f"{folder}{option}", lang="zh").next_words(states("en", "zh", 2))
        for option in ("", ":prefix=>>cmn_Hans<<", ":prefix=>>yue<<")
    ]
    assert answers[0] == answers[1] != answers[2]


def test_flan_t5_is_asked_for_pairs_that_its_files_do_not_declare():
    config = AutoConfig.from_pretrained(T5)  # Flan-T5's declares the same three pairs.
    assert language_prompt("google/flan-t5-base", config, None, "de", "en") == "translate German to English:"
    for name, lang in [(T5, "en"), ("google/flan-t5-base", "zh")]:
        with pytest.raises(SimgymError, match=f"not de-{lang}"):
            language_prompt(name, config, None, "de", lang)


def test_models_that_cannot_do_the_job_are_refused(marian, tmp_path):
    broken = shutil.copytree(marian, tmp_path / "broken")
    weights = load_file(broken / "model.safetensors")
    del weights["model.decoder.layers.0.fc1.weight"]
    save_file(weights, broken / "model.safetensors", {"format": "pt"})
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    for spec, lang, cause in [
        (T5, "zh", "declares en-de, en-fr, en-ro, not en-zh"),
        (marian, "fr", "declares en-de, not en-fr"),
        (broken, "de", "lacks 1 weights"),
        (tmp_path, "de", "it is a bert model. Pass --translator"),
        (tmp_path / "none", "de", "Cannot load the translator '.*none': there is no such folder. Pass --translator"),
        (f"{T5}:precison=fp32", "de", "Did you mean 'precision'"),
        (f"{T5}:precision=int8,engine=plain", "de", "int8 needs the fast engine"),
    ]:
        with pytest.raises(SimgymError, match=cause):
            load(spec, lang=lang)


def test_the_signature_follows_the_weights_and_the_precision(marian, tmp_path):
    changed = shutil.copytree(marian, tmp_path / marian.name)
    assert load(changed).signature == load(marian).signature != load(f"{marian}:precision=fp32").signature
    weights = load_file(changed / "model.safetensors")
    weights["final_logits_bias"] += 1
    save_file(weights, changed / "model.safetensors", {"format": "pt"})
    assert load(changed).signature != load(marian).signature


def test_weights_of_the_same_size_and_date_are_told_apart_and_never_named_after_their_successors(marian, tmp_path):
    folder = shutil.copytree(marian, tmp_path / "model")
    file, first = folder / "model.safetensors", model_id(str(folder))
    load_weights(AutoModelForSeq2SeqLM, str(folder))
    weights = load_file(file)
    weights["final_logits_bias"] += 1
    save_file(weights, tmp_path / "next", {"format": "pt"})
    shutil.copystat(file, tmp_path / "next")
    (tmp_path / "next").replace(file)
    with pytest.raises(SimgymError, match="changed while it was being loaded"):
        model_id(str(folder))
    assert model_id(str(folder)) != first


def test_a_translation_too_long_for_the_model_is_refused_not_cut(translator, monkeypatch):
    vocabulary = translator._search._vocabulary
    state = State(tuple("The committee discussed the health insurance reform on Thursday afternoon .".split()), "")
    monkeypatch.setattr(vocabulary, "max_tokens", len(vocabulary.source(state.source)[0]))
    state = state._replace(output="Der Ausschuss hat sich am Donnerstagnachmittag lange und ausführlich mit der")
    with pytest.raises(SimgymError, match="longer than the translator's"):
        translator.complete([state])
