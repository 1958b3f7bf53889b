"""GRPO (Shao et al. 2024) with TRL, on episodes in which the source arrives word by word."""

import os
from collections.abc import Sequence
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from random import Random
from typing import Any

from simgym.core.errors import SimgymError
from simgym.envs.agents import Stage
from simgym.envs.task import Task
from simgym.envs.turns import action_set
from simgym.llm import chosen_llm
from simgym.llm.local import LocalBackend
from simgym.llm.weights import with_adapter
from simgym.policies.tuned import Card, adapter_hash, is_adapter
from simgym.runtime.optional import library
from simgym.training.llm.episodes import Episodes
from simgym.training.llm.run import Run, base_of, quiet
from simgym.training.llm.settings import GRPOSettings


def train_grpo(
    settings: GRPOSettings,
    out: str | Path,
    *,
    overwrite: bool = False,
    progress: bool = False,
    command: Sequence[str] = (),
) -> dict[str, Any]:
    """Train into the folder `out`, or resume the run that is there. Returns what `result.json` holds."""
    run, batch_size = Run("grpo", settings, out, overwrite), min(settings.batch_size, settings.rollouts)
    run.configure(
        run.trl.GRPOConfig,
        max_steps=settings.steps,
        per_device_train_batch_size=batch_size,
        gradient_accumulation_steps=settings.rollouts // batch_size,
        num_generations=settings.rollouts_per_sentence,
        temperature=settings.temperature,
        learning_rate=settings.learning_rate,
        beta=settings.kl_weight,
        scale_rewards=settings.scale_rewards,
        disable_dropout=True,
        shuffle_dataset=False,
    )
    parts = settings.model_dump(
        include={"data", "lang", "source_lang", "preset", "quality", "reward", "clock", "limit"}
    )
    task = Task(**parts, device=run.device, cache=settings.cache, defer_group=True)
    training, held_back = run.split(task.corpus)
    if len(training) < (needed := settings.sentences_per_step * run.arguments.world_size):
        raise SimgymError(f"A step takes {needed} sentences, and {len(training)} are left for training.")
    card, model, backend = _start(run, settings, task.corpus.source_lang, task.corpus.lang)
    agent = card.agent()
    agent.backend = backend
    signature = {
        "languages": f"{card.source_lang}-{card.lang}",
        "data": task.corpus.fingerprint,
        "start": agent.prepare(Stage(device=run.device, cache=settings.cache)),
        "prompt": getattr(agent, "signature", ""),
        "quality": task.scorer.signature,
        "reward": task.reward.signature,
    }
    episodes = Episodes(agent, backend, task, settings.rollouts_per_sentence, settings.temperature)
    # Dealt here, as TRL's sampler would start a resumed run on the first epoch's order again.
    epochs = (Random(f"{settings.seed}/{epoch}").sample(training, len(training)) for epoch in count())
    prompts = {"prompt": [str(one.index) for one in islice(chain.from_iterable(epochs), settings.steps * needed)]}
    os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")
    trainer = quiet(run.trl.GRPOTrainer)(
        model,
        reward_funcs=episodes.reward,
        args=run.arguments,
        train_dataset=library("datasets", "simgym train grpo", "llm").Dataset.from_dict(prompts),
        processing_class=backend.scribe.tokenizer,
        rollout_func=episodes.rollouts,
    )
    about = {"sentences": {"training": len(training), "held_back": len(held_back)}}
    return run.fit(trainer, card, signature, partial(episodes.validate, held_back), about, progress, command)


def _start(run: Run, settings: GRPOSettings, source_lang: str, lang: str) -> tuple[Card, Any, LocalBackend]:
    """The card of the agent, its model under a trainable adapter, and a backend on that model."""
    name = chosen_llm(settings.model, settings.preset)
    if is_adapter(name):
        card, origin = Card.read(Path(name)), Path(name)
        card.check_languages(source_lang, lang, origin)
        if run.folder.path.resolve() == origin.resolve():
            raise SimgymError(f"{name} is the adapter to start from. Choose another --out.")
        if changed := [key for key in ("prompt", "rank", "alpha") if _is_changed(settings, key)]:
            raise SimgymError(f"{changed[0]} is for a new adapter, and {name} already is one.")
    else:
        card = Card(
            model=name,
            revision="",
            source_lang=source_lang,
            lang=lang,
            layout="chat",
            actions="all",
            prompt=settings.prompt,
        )
    if settings.actions is not None:
        card = card.model_copy(update={"actions": ",".join(one.name for one in sorted(action_set(settings.actions)))})
    agent = card.agent()
    if not (agent.dialect.appends and getattr(agent, "steady", True)):
        raise SimgymError(
            "GRPO needs each episode to be one growing text, and this agent's prompt changes as words arrive. "
            "Start from SFT with layout=stream, or from a prompt with fixed examples."
        )
    weights = run.load(card.model)
    if is_adapter(name):
        card.check_base(weights.name, origin)
        model, start = with_adapter(weights.model, origin, trainable=True), f"{weights.name}+{adapter_hash(origin)}"
    else:
        card = card.model_copy(update=base_of(name, weights))
        model, start = run.new_adapter(weights.model, 0.0), weights.name
    return card, model, LocalBackend(model.get_base_model(), weights.tokenizer, start, max(settings.rollouts, 32))


def _is_changed(settings: GRPOSettings, key: str) -> bool:
    return getattr(settings, key) != GRPOSettings.model_fields[key].default
