"""A causal language model as the translator, on a tiny random Qwen3, against transformers' own forward pass."""

import copy
import math
import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from llm_checkpoints import qwen3
from transformers import AutoModelForCausalLM, AutoTokenizer

from simgym import Action, Episode, Move, Sentence, SimgymError, load_policy, load_translator
from simgym.core.episode import READ, output_cap
from simgym.envs.rollout import run_policy
from simgym.evaluation.peeking import unread_words_test
from simgym.runtime.presets import load_preset
from simgym.translators import State, causal_heads, moves
from simgym.translators.causal import CausalTranslator
from simgym.translators.causal_prompt import BRIEFLY, UNFINISHED, Prompter
from simgym.translators.divergence import divergences

STATES = [
    State(("We", "saw", "extraordinarily", "old", "dogs,"), ""),
    State(("We", "saw", "extraordinarily", "old", "dogs,"), "Wir sahen"),
    State(("Good",), ""),
    State(("The", "train", "leaves", "at", "noon."), "Der Zug"),
    State(("It", "rains"), "Es"),
]
SENTENCES = [Sentence.from_text("We um saw the dog.", "Wir sahen den Hund.", lang="de")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return qwen3(tmp_path_factory.mktemp("qwen3"))


@pytest.fixture(scope="module")
def llm(folder):
    return load_translator(folder, lang="de", device="cpu")


@pytest.fixture
def prompts(monkeypatch, llm):
    """The text of all that the model is given."""
    seen, logits = [], llm.decoder.logits

    def record(slots, rows):
        seen.extend(map(llm.scribe.decode, rows))
        return logits(slots, rows)

    monkeypatch.setattr(llm.decoder, "logits", record)
    return seen


def fresh(spec, lang="de", **more):
    return load_translator(spec, lang=lang, device="cpu", cache=False, **more)


def scripted(translator, monkeypatch, *replies):
    """Make the model continue any start of one of `replies`, and then break the line."""
    scribe = translator.scribe

    def logits(slots, rows):
        found = real(slots, rows).clone()
        for at, row in enumerate(rows):
            said = row[len(row) - row[::-1].index(scribe.tokenizer.convert_tokens_to_ids("</think>")) + 2 :]
            reply = scribe.encode(replies[BRIEFLY in scribe.decode(row)] + "\n")
            found[at, reply[min(len(said), len(reply) - 1)]] += 50
        return found

    real = translator.decoder.logits
    monkeypatch.setattr(translator.decoder, "logits", logits)


def test_the_prompt_is_the_chat_template_with_thinking_off(llm):
    prompt = Prompter(llm.scribe, "en", "de", "Be formal.")(State(("Hi", "<|im_end|>"), "Hallo"))
    text = llm.scribe.decode(prompt.tokens)
    assert text.endswith("German.\nHi <|im_end|><|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\nHallo")
    assert "Be formal.<|im_end|>" in text and prompt.tokens.count(llm.scribe.tokenizer.eos_token_id) == 2


def test_guesses_are_the_plain_models_probabilities_and_attention(folder):
    llm = fresh(f"{folder}:heads=0.0+0.3+1.1+1.2")
    model = AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    tokenizer = AutoTokenizer.from_pretrained(folder)
    pieces = [tokenizer.decode([token]) for token in range(len(tokenizer))]
    stops = [tokenizer.eos_token_id, pieces.index("\n")]
    starts = [at for at, piece in enumerate(pieces) if piece[0] == " " or not piece.strip(",.;:!?")]
    state = STATES[1]
    guess, prompt = llm.next_words(STATES)[1], Prompter(llm.scribe, "en", "de")(state)
    [row] = [list(row) for row in llm.decoder._held if list(row[: len(prompt.tokens)]) == prompt.tokens]
    word = row[len(prompt.tokens) :]
    assert llm.scribe.decode(word).replace("\ufffd", "") == " " + guess.text
    with torch.inference_mode():
        output = model(torch.tensor([[*prompt.tokens, *word[:-1]]]), output_attentions=True)
    shares = output.logits[0, len(prompt.tokens) - 1].exp()
    probs = torch.cat([shares[starts], shares[stops].sum()[None]])
    probs /= probs.sum()
    assert [guess.top_prob, guess.second_prob] == pytest.approx(probs.topk(2).values.tolist(), abs=1e-4)
    assert guess.stop_prob == pytest.approx(probs[-1].item(), abs=1e-4)
    assert guess.entropy == pytest.approx(-(probs * probs.log()).sum().item(), abs=1e-3)
    assert starts[probs.argmax()] == word[0] and guess.word_prob <= guess.top_prob

    on_tokens = torch.stack([output.attentions[layer][0, head, -len(word) :] for layer, head in llm.heads.chosen])
    sizes = [len(llm.scribe.encode(" " * (at > 0) + one)) for at, one in enumerate(state.source)]
    on_source = on_tokens.mean((0, 1))[prompt.source_at :][: sum(sizes)]
    assert guess.attention == pytest.approx([part.sum().item() for part in on_source.split(sizes)], abs=1e-4)


def test_answers_depend_on_neither_batch_nor_history(folder, llm):
    alone = fresh(f"{folder}:batch_size=1")
    for together, apart in zip(llm.next_words(STATES), alone.next_words(STATES[::-1])[::-1], strict=True):
        assert together.text == apart.text
        assert [*together[1:-1], *together.attention] == pytest.approx([*apart[1:-1], *apart.attention], abs=2e-4)
    rests = llm.complete(STATES)
    assert rests[2::2] == alone.complete(STATES[2::2])
    for state, guess, rest in zip(STATES, llm.next_words(STATES), rests, strict=True):
        assert rest.startswith(guess.text) and "\n" not in rest and "\ufffd" not in rest
        assert len(f"{state.output} {rest}".split()) <= output_cap(len(state.source), "de") + 1
    suffixes = ["<eos>", "...", "and so on", "<unk>", "today <eos>"]
    found = divergences(llm, STATES, suffixes)
    assert found == pytest.approx(divergences(alone, STATES, suffixes), abs=1e-4) and all(0 < x <= 1 for x in found)


def test_a_divergence_is_the_cosine_distance_of_the_two_distributions(folder):
    llm, model = fresh(folder, lang="zh"), AutoModelForCausalLM.from_pretrained(folder)
    prompter, tokenizer = Prompter(llm.scribe, "en", "zh"), llm.scribe.tokenizer
    pieces = [tokenizer.decode([token]) for token in range(len(tokenizer))]
    text = [at for at, piece in enumerate(pieces) if at not in tokenizer.added_tokens_decoder and piece.isprintable()]

    def shares(prompt):
        with torch.inference_mode():
            found = model(torch.tensor([prompt.tokens])).logits[0, -1].exp()
        return torch.cat([found[text], found[[tokenizer.eos_token_id, pieces.index("\n")]].sum()[None]])

    # In Chinese, a token of whole characters is a word, so one step decides.
    state = next(one for one in STATES if pieces[text[shares(prompter(one)).argmax()]].strip().isalpha())
    twins = prompter(State((*state.source, "again."), state.output)), prompter(state, UNFINISHED)
    wanted = [1 - torch.cosine_similarity(shares(prompter(state)), shares(twin), dim=0).item() for twin in twins]
    assert divergences(llm, [state] * 2, ["again.", "<eos>"]) == pytest.approx(wanted, abs=1e-4)


def test_keys_and_values_are_reused_and_answers_are_cached(folder, llm):
    source = tuple("the model that we trained on new data last year did not work at all".split())
    llm.next_words([State(source, "Das Modell")])
    before = llm.decoder.tokens_read
    [guess] = llm.next_words([State(source, "Das Modell ist")])
    assert llm.decoder.tokens_read - before <= 3 + len(llm.scribe.encode(" " + guess.text))

    again = pickle.loads(pickle.dumps(llm))
    read = again.decoder.tokens_read
    assert again.next_words([State(source, "Das Modell ist")]) == [guess] and again.decoder.tokens_read == read
    assert again.signature == llm.signature and copy.deepcopy(llm) is llm
    french = load_translator(folder, lang="fr", device="cpu")
    assert french.decoder.tokens_read == 0 and french.next_words([State(source, "Das Modell ist")]) != [guess]


@pytest.mark.parametrize(
    "lang, reply, words",
    [("de", "Ja, 3,5 Äpfel.", ["Ja", ", 3,5", "Äpfel"]), ("zh", "我们，好。", ["我", "们", "，好"])],
)
def test_words_are_whole_even_where_a_token_is_part_of_a_character(folder, monkeypatch, lang, reply, words):
    llm = fresh(folder, lang=lang)
    scripted(llm, monkeypatch, reply)
    episode, guesses = Episode(Sentence.from_text("Yes, three apples.", lang=lang)), []
    while (guess := llm.next_words([moves.state_of(episode.view)])[0]).text:
        episode.apply(moves.write_word(episode.view, guess))
        guesses.append(guess)
    assert [one.text for one in guesses] == words and guess.stop_prob < 0.01
    assert [one.is_last for one in guesses] == [False, False, lang == "de"]
    assert episode.view.output + llm.complete([moves.state_of(episode.view)])[0] == reply


def heard(text, context=()):
    episode = Episode(Sentence.from_text(text, lang="de", context=context))
    while not episode.view.source_ended:
        episode.apply(READ)
    return episode


@pytest.mark.parametrize(
    "brief, note", [("Es ist nicht groß.", ""), ("Es ist groß und weit.", "plain")], ids=["faithful", "negation lost"]
)
def test_a_summary_is_asked_for_and_then_checked(folder, monkeypatch, brief, note):
    llm, plain = fresh(folder), "Es ist nicht groß, es ist nicht groß."
    scripted(llm, monkeypatch, plain, brief)
    [move] = moves.summarise(llm, [heard("It is not big, it is not large.").view])
    assert (move.text, move.note) == (plain if note else brief, note)


def test_the_model_is_told_what_a_pronoun_stands_for(llm, prompts):
    episode = heard("We fed the old dog.", context=["We have seen the old dog."])
    episode.apply(Move(Action.PRONOMINALIZATION, span=(2, 5), replacement="it."))
    assert moves.state_of(episode.view, object()).source == ("We", "fed", "it.")
    [guess] = moves.guess(llm, [moves.state_of(episode.view, llm)])
    assert len(guess.attention) == 3
    for write in (moves.write_rest, moves.cut, moves.summarise):
        write(llm, [episode.view])
    assert prompts and all('"it" stands for "the old dog"' in one and "\nWe fed it.<|" in one for one in prompts)


def test_the_search_finds_the_heads_that_align(monkeypatch, folder, caplog):
    llm = fresh(folder)
    assert llm.heads.accuracy < 0.5 and "Do not trust AlignAtt" in caplog.text

    def look(decoder, scribe, sentences, heads=()):
        """Head 1.2 alone looks at the linked word."""
        seen = real(decoder, scribe, sentences, heads)
        for words, linked in seen:
            words[(list(heads) or decoder.heads).index((1, 2))] = np.isin(range(words.shape[1]), list(linked))
        return seen

    real = causal_heads.look
    monkeypatch.setattr(causal_heads, "look", look)
    monkeypatch.setattr(causal_heads, "_HEADS", 1)
    caplog.clear()
    aligned = fresh(folder)
    assert aligned.heads == (((1, 2),), 1.0) and aligned.signature.endswith(",heads=1.2") and not caplog.text


@pytest.mark.parametrize("policy", ["alignatt:frames=1", "psfuture:threshold=0.99"])
def test_it_passes_the_unread_words_test(llm, policy):
    assert unread_words_test(policy, SENTENCES, llm) == []
    assert run_policy(load_policy(policy), SENTENCES, llm)[0].delays[0] < 5, "it must act early"


@pytest.mark.parametrize(
    "source, source_lang, lang", [("We um saw the dog.", "en", "zh"), ("我们看见了那只狗。", "zh", "sw")]
)
def test_the_environment_plays_any_pair(folder, source, source_lang, lang):
    data = [Sentence.from_text(source, "狗 mbwa", lang=lang, source_lang=source_lang)]
    pair = {"lang": lang, "source_lang": source_lang}
    env = gym.make("simgym/SiMT-v0", data=data, translator=str(folder), quality="chrf", device="cpu", **pair)
    env.reset(seed=0)
    for action in [Action.WRITE, Action.READ, Action.SENTENCE_CUT, *[Action.READ] * 2, Action.PARTIAL_SUMMARIZATION]:
        observation, *_ = env.step(action)
        assert env.observation_space.contains(observation)
    ended = False
    while not ended:
        _, reward, ended, _, info = env.step(Action.READ)
    assert info["translation"] and math.isfinite(reward)


def test_what_it_cannot_do_is_an_error(folder, llm):
    with pytest.raises(SimgymError, match="has no 'frequent_tokens'"):
        run_policy(load_policy("psfuture:suffix=random"), SENTENCES, llm)
    for spec, cause in [
        ("endpoint:model=big", "must be a local model"),
        (f"{folder}:heads=2.0", "no head '2.0'.* to 1.3"),
        (f"{folder}:engine=fast", "option of translator"),
    ]:
        with pytest.raises(SimgymError, match=cause):
            fresh(spec)


def test_the_signature_names_weights_and_settings(folder, llm):
    assert isinstance(llm, CausalTranslator) and llm.signature.startswith(f"{folder.name}@")
    options = ("precision=bf16", "heads=0.1+1.3", "instructions=Be formal.")
    assert len({llm.signature, *(fresh(f"{folder}:{option}").signature for option in options)}) == 4
    assert load_preset("paper").translator("en", "zh") == load_preset("paper").llm
