"""SFT and GRPO on a tiny random Qwen3."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
import torch
from llm_checkpoints import qwen3
from safetensors.torch import load_file, save_file
from trl import GRPOTrainer, SFTTrainer

from simgym import SimgymError, load_corpus, load_policy
from simgym.envs.rollout import run_policy
from simgym.policies import policy_signature
from simgym.training.llm.episodes import Episodes
from simgym.training.llm.grpo import train_grpo
from simgym.training.llm.settings import GRPOSettings, SFTSettings
from simgym.training.llm.sft import train_sft

PAIRS = {
    **{"We won.": "Wir gewannen.", "We lost.": "Wir verloren.", "You won.": "Du gewannst."},
    **{"You lost.": "Du verlorst.", "I won.": "Ich gewann.", "I lost.": "Ich verlor."},
}


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llm")
    qwen3(folder / "base")
    (folder / "pairs.tsv").write_text("source\treference\n" + "".join(f"{a}\t{b}\n" for a, b in PAIRS.items()))
    return folder


def common(place):
    return {"model": str(place / "base"), "data": str(place / "pairs.tsv"), "device": "cpu", "precision": "fp32"}


def sft_settings(place, **given):
    return SFTSettings(**common(place) | {"steps": 40, "learning_rate": 2e-2, "dropout": 0, "warmup_steps": 0} | given)


def grpo_settings(place, **given):
    own = {"steps": 2, "sentences_per_step": 2, "rollouts_per_sentence": 3, "batch_size": 6, "warmup_steps": 0}
    return GRPOSettings(**common(place) | own | {"quality": "chrf", "learning_rate": 1e-2, "validate_every": 1} | given)


@pytest.fixture(scope="module")
def sft(place):
    train_sft(sft_settings(place, validate_every=10), place / "sft")
    return str(place / "sft")


def last_weights(folder):
    return load_file(next(folder.glob("checkpoints/*/adapter_model.safetensors")))


def test_sft_keeps_the_adapter_with_the_lowest_held_back_loss_and_eval_plays_it(place, sft, cli):
    result = json.loads((place / "sft" / "result.json").read_text())
    losses = [one["loss"] for one in result["validations"]]
    assert result["chosen"]["loss"] == min(losses) < losses[0] and list(place.glob("sft/tensorboard/events*"))
    run = cli(
        "eval", "--policy", f"{sft}:k=2", "--data", place / "pairs.tsv", "--lang", "de", "--quality", "chrf", "--json"
    )
    scores = json.loads(run.out)
    assert (scores["masked"], scores["al"], scores["signature"]["env"]) == (0, 2, "simgym/SiMTText-v0")
    assert scores["signature"]["translator"].startswith("agent:base@")


def test_transllama_trains_from_the_command_line_and_is_no_start_for_grpo(place, cli, tmp_path):
    given = ["--model", place / "base", "--data", place / "pairs.tsv", "--device", "cpu"]
    run = cli("train", "sft", *given, "--layout", "prefix", "--set", "batch_size=2", "--out", tmp_path / "a", "--json")
    assert json.loads(run.out)["examples"] == {"training": 10, "held_back": 1, "left_out": 0}
    assert all(trace.finished for trace in run_policy(load_policy(tmp_path / "a"), load_corpus(given[3], lang="de")))
    refused = cli("train", "grpo", *given[2:], "--model", tmp_path / "a", "--quality", "chrf", "--out", tmp_path / "b")
    assert refused.code == 2 and "layout=stream" in refused.err and not (tmp_path / "b" / "run.json").exists()


def test_sft_on_traces_offers_the_actions_that_it_was_shown(place, cli, tmp_path, monkeypatch):
    (tmp_path / "um.tsv").write_text("source\treference\n" + "".join(f"Um, {a}\t{b}\n" for a, b in PAIRS.items()))
    given = ["--data", tmp_path / "um.tsv", "--lang", "de", "--quality", "chrf", "--actions", "drop"]
    assert cli("eval", "--policy", "interpreter", *given, "--out", tmp_path / "run").code == 0
    batches, compute = [], SFTTrainer.compute_loss
    monkeypatch.setattr(
        SFTTrainer, "compute_loss", lambda *given, **more: batches.append(dict(given[2])) or compute(*given, **more)
    )
    result = train_sft(sft_settings(place, data=(), traces=str(tmp_path / "run"), steps=1), tmp_path / "sft")
    assert result["moves"]["DROP"] == 5
    policy = load_policy(tmp_path / "sft")
    assert policy.card.actions == "READ,WRITE,DROP"
    run_policy(policy, load_corpus(tmp_path / "um.tsv", lang="de", limit=1))
    learned = policy.agent.backend.scribe.decode([token for token in batches[1]["labels"].flatten() if token >= 0])
    assert "<DROP> Um," in learned and not {"|", "||", "won.", "lost.", "English"} & set(learned.split())


@pytest.mark.parametrize("start", ["sft", "prompted"])
def test_the_environments_tokens_get_no_gradient(place, sft, tmp_path, monkeypatch, start):
    seen, log_probs = [], GRPOTrainer._get_per_token_logps_and_entropies

    def watched(self, model, tokens, mask, count, *given, **more):
        found = log_probs(self, model, tokens, mask, count, *given, **more)
        found[0].register_hook(lambda gradient: seen.append((tokens[:, -count:], gradient, self._tokenizer)))
        return found

    monkeypatch.setattr(GRPOTrainer, "_get_per_token_logps_and_entropies", watched)
    model = sft if start == "sft" else str(place / "base")
    train_grpo(grpo_settings(place, model=model, steps=1, reward="hpo" if start == "sft" else "default"), tmp_path)
    [(tokens, gradient, tokenizer)] = seen
    assert gradient.any(1).sum() >= 3
    for row, moved in zip(tokens, gradient != 0, strict=True):
        # The second word arrives in the middle of the completion, between these marks.
        cue = [" won. ||", " lost. ||"] if start == "sft" else ["won. [END]<|im_end|>", "lost. [END]<|im_end|>"]
        assert any(text in tokenizer.decode(row[~moved]) for text in cue)
        assert not any(text in tokenizer.decode(row[moved]) for text in cue)
    assert all(weight.any() for name, weight in last_weights(tmp_path).items() if "lora_B" in name)


@pytest.mark.parametrize("start", ["sft", "prompted"])
def test_rollouts_and_evaluation_build_the_same_tokens(place, sft, tmp_path, monkeypatch, start):
    rolled, rollouts = [], Episodes.rollouts

    def watched(self, *given):
        rolled.append(rollouts(self, *given))
        return rolled[-1]

    monkeypatch.setattr(Episodes, "rollouts", watched)
    # So cold that sampling is greedy: all rollouts of a sentence are equal, and the adapter stays as it was.
    given = {"model": sft} if start == "sft" else {"prompt": "prompted:k=2"}
    train_grpo(grpo_settings(place, steps=1, temperature=1e-4, **given), tmp_path)
    policy, dialogues = load_policy(tmp_path), []

    def evaluated(turns):
        moves = policy(turns)
        dialogues.append(turns.memories[0].get("dialogue"))
        return moves

    evaluated.writes_text = True
    [batch] = rolled
    for at in (0, 3):
        assert run_policy(evaluated, [batch["traces"][at].sentence]) == [batch["traces"][at]]
        assert dialogues[-1].tokens == batch["prompt_ids"][at] + batch["completion_ids"][at]


class CrashError(Exception):
    pass


@pytest.mark.parametrize(("kind", "steps", "crash_at"), [("sft", 7, 1), ("sft", 7, 4), ("grpo", 3, 2)])
def test_a_resumed_run_equals_one_that_never_stopped(place, sft, tmp_path, monkeypatch, kind, steps, crash_at):
    if kind == "sft":  # An epoch has three steps.
        train, trainer = train_sft, SFTTrainer
        settings = sft_settings(place, steps=steps, batch_size=2, validate_every=crash_at)
    else:
        train, trainer, settings = train_grpo, GRPOTrainer, grpo_settings(place, model=sft, steps=steps, kl_weight=0.1)
    whole, step = train(settings, tmp_path / "whole"), trainer.training_step

    def crashing(self, *given, **more):
        if self.state.global_step == crash_at:
            raise CrashError
        return step(self, *given, **more)

    with monkeypatch.context() as patch, pytest.raises(CrashError):
        patch.setattr(trainer, "training_step", crashing)
        train(settings, tmp_path / "cut")
    (tmp_path / "cut" / "checkpoints" / f"checkpoint-{steps}").mkdir()  # As a kill in mid-write leaves it.
    assert train(settings, tmp_path / "cut")["validations"] == whole["validations"]
    torch.testing.assert_close(last_weights(tmp_path / "cut"), last_weights(tmp_path / "whole"))
    assert train(settings, tmp_path / "cut")["steps"] == steps
    with pytest.raises(SimgymError, match="different run: its seed is 0, not 1"):
        train(settings.model_copy(update={"seed": 1}), tmp_path / "cut")


def test_a_finished_run_learns_from_its_first_further_step(place, sft, tmp_path):
    shutil.copytree(sft, tmp_path / "run")
    train_sft(sft_settings(place, steps=41), tmp_path / "run")
    before = last_weights(place / "sft")
    assert all(not weight.equal(before[name]) for name, weight in last_weights(tmp_path / "run").items())


def test_a_full_disk_is_named_and_keeps_the_last_checkpoint(place, sft, tmp_path, monkeypatch):
    def full(*_):
        raise RuntimeError("unexpected pos 704 vs 598")  # As torch.save words it.

    shutil.copytree(sft, tmp_path / "run")
    with monkeypatch.context() as patch, pytest.raises(SimgymError, match="Cannot write the run to"):
        patch.setattr(torch, "save", full)
        train_sft(sft_settings(place, steps=41), tmp_path / "run")
    assert train_sft(sft_settings(place, steps=41), tmp_path / "run")["steps"] == 41


@pytest.mark.parametrize(
    ("name", "cut", "message"),
    [
        ("checkpoints/checkpoint-40/optimizer.pt", True, "optimizer.pt is damaged"),
        ("checkpoints/checkpoint-40/adapter_model.safetensors", True, "safetensors is damaged"),
        ("checkpoints/checkpoint-40/scheduler.pt", False, "scheduler.pt is damaged"),
        ("checkpoints/checkpoint-40/trainer_state.json", False, "state.json is damaged"),
        ("adapter_model.safetensors", False, "has lost its adapter_model"),
        ("checkpoints", False, "no checkpoint to resume"),
    ],
)
def test_a_stopped_run_that_lost_a_file_is_refused_and_left_alone(place, sft, tmp_path, name, cut, message):
    out = shutil.copytree(sft, tmp_path / "run")
    (out / "result.json").unlink()
    if cut:
        os.truncate(out / name, 100)
    else:
        (out / name).rename(tmp_path / "gone")
    before = {path: path.read_bytes() for path in out.glob("*.*")}
    with pytest.raises(SimgymError, match=message):
        train_sft(sft_settings(place, steps=41), out)
    assert before == {path: path.read_bytes() for path in out.glob("*.*")}


def test_an_adapter_that_lacks_weights_is_refused(place, sft, tmp_path):
    out = shutil.copytree(sft, tmp_path / "run")
    weights = load_file(place / "sft" / "adapter_model.safetensors")
    save_file({name: one for name, one in weights.items() if ".1." not in name}, out / "adapter_model.safetensors")
    with pytest.raises(SimgymError, match="Cannot load the adapter"):
        run_policy(load_policy(out), load_corpus(place / "pairs.tsv", lang="de", limit=1))


@pytest.mark.parametrize(("text", "message"), [("", "not valid JSON"), ("[1]", "JSON object"), ("{}", "has format")])
def test_a_damaged_card_is_named(tmp_path, text, message):
    (tmp_path / "agent.json").write_text(text)
    with pytest.raises(SimgymError, match=f"agent.json.*{message}"):
        load_policy(tmp_path)


def test_another_kind_of_run_is_no_model(place, tmp_path):
    with pytest.raises(SimgymError, match=r"has no config\.json"):
        train_sft(sft_settings(place, model=str(tmp_path)), place / "never")


def test_an_adapters_signature_follows_its_scale(sft, tmp_path):
    out = shutil.copytree(sft, tmp_path / "sft")
    config = json.loads((out / "adapter_config.json").read_text())
    for changed, same in (({"target_modules": config["target_modules"][::-1]}, True), ({"lora_alpha": 8}, False)):
        (out / "adapter_config.json").write_text(json.dumps(config | changed))
        assert (policy_signature(out) == policy_signature(sft)) == same


def test_k_replaces_that_of_a_chat_adapters_prompt(sft, tmp_path):
    out = shutil.copytree(sft, tmp_path / "run")
    card = json.loads((out / "agent.json").read_text()) | {"layout": "chat", "prompt": "prompted:k=3"}
    (out / "agent.json").write_text(json.dumps(card))
    assert [load_policy(f"{out}{options}").agent.k for options in ("", ":k=1", ":k=2")] == [3, 1, 2]


def test_two_processes_train_one_adapter(place, sft, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    # Without --multi_gpu, accelerate starts one process or needs MPI. The processes meet through gloo on loopback.
    launch = ["--multi_gpu", "--num_processes", 2, "--main_process_ip", "127.0.0.1", "--main_process_port", port]
    given = ["--model", sft, "--data", place / "pairs.tsv", "--quality", "chrf", "--device", "cpu", "--steps", 2]
    given += ["--set=sentences_per_step=2", "--set=rollouts_per_sentence=2", "--set=warmup_steps=0", "--json"]
    command = [sys.executable, "-m", "accelerate.commands.launch", *launch, "-m", "simgym", "train", "grpo", *given]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    done = subprocess.run(
        [*map(str, command), "--out", tmp_path], env=os.environ | loopback, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["steps"], result["signature"]["processes"]) == (2, "2")
    start = load_file(place / "sft" / "adapter_model.safetensors")
    assert all(not weight.equal(start[name]) for name, weight in last_weights(tmp_path).items())


def test_an_adapter_refuses_another_language_or_base_model(place, sft, cli, tmp_path):
    run = cli("eval", "--policy", sft, "--data", "sample", "--lang", "zh", "--limit", 1, "--quality", "chrf")
    assert run.code == 2 and "trained for en-de, not en-zh" in run.err
    run = cli("eval", "--policy", sft, "--lang", "de", "--model", qwen3(tmp_path, seed=1), "--quality", "chrf")
    assert run.code == 2 and "was trained on" in run.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sft", "--set", "precision=nf4"], "needs a CUDA device"),
        (["sft", "--set", "max_tokens=3"], "fits in max_tokens"),
        (["sft", "--traces", "x", "--layout", "prefix"], "traces need layout=stream"),
        (["grpo", "--quality", "chrf", "--set", "sentences_per_step=6"], "5 are left for training"),
        (["grpo", "--set", "batch_size=5"], "multiple of batch_size"),
        (["grpo", "--set", "prompt=wait-k"], "spec of the policy 'prompted'"),
    ],
)
def test_bad_settings_are_named_and_nothing_is_written(place, cli, tmp_path, arguments, message):
    given = ["--model", place / "base", "--data", place / "pairs.tsv", "--device", "cpu", "--out", tmp_path / "out"]
    run = cli("train", *arguments, *given)
    assert run.code == 2 and message in run.err and not list(tmp_path.glob("out/*"))
