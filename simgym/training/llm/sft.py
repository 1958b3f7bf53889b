"""Supervised fine-tuning of an agent: TransLLaMA on causally aligned references, or imitation of stored traces."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

import torch
from rich.console import Console
from rich.progress import track
from transformers.trainer_pt_utils import get_length_grouped_indices

from simgym.alignment import AlignedPair, align, load_aligner
from simgym.core.actions import Action
from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.core.text import language
from simgym.core.trace import Trace
from simgym.core.trace_file import dumps, read_traces
from simgym.data import fingerprint
from simgym.evaluation.rescoring import find_stored
from simgym.llm import Dialogue, chosen_llm
from simgym.llm.scribe import Scribe
from simgym.policies.tuned import Card
from simgym.runtime.optional import library
from simgym.training.llm.lessons import aligned_script, prefix_lesson, stream_lesson, trace_script
from simgym.training.llm.run import Run, base_of, quiet
from simgym.training.llm.settings import SFTSettings
from simgym.training.pairs import read_pairs

_NOT_LEARNED = -100
_ALIGNED_AT_ONCE = 256

Teaching = tuple[Sentence, AlignedPair | Trace]


def train_sft(
    settings: SFTSettings,
    out: str | Path,
    *,
    overwrite: bool = False,
    progress: bool = False,
    command: Sequence[str] = (),
) -> dict[str, Any]:
    """Train into the folder `out`, or resume the run that is there. Returns what `result.json` holds."""
    run, languages = Run("sft", settings, out, overwrite), (language(settings.source_lang), language(settings.lang))
    sentences, traces = read_pairs(settings), _read_traces(settings, languages)
    held = {sentence.words for sentence in run.split([*sentences, *(trace.sentence for trace in traces)])[1]}
    run.configure(
        run.trl.SFTConfig,
        per_device_train_batch_size=settings.batch_size,
        per_device_eval_batch_size=settings.batch_size,
        gradient_accumulation_steps=settings.batches_per_step,
        learning_rate=settings.learning_rate,
        max_length=None,
        dataset_kwargs={"skip_prepare_dataset": True},
    )
    name = chosen_llm(settings.model, settings.preset)
    weights = run.load(name)
    signature = {"languages": "-".join(languages), "model": weights.name, "data": fingerprint(sentences)}
    signature["traces"] = hashlib.sha256("".join(map(dumps, traces)).encode()).hexdigest()[:12] if traces else ""
    run.folder.check(settings.model_dump(mode="json"), signature)
    with run.arguments.main_process_first():
        pairs, signature["aligner"] = _aligned(sentences, settings, run.device, progress)
    teachings: list[Teaching] = [*zip(sentences, pairs, strict=True), *((trace.sentence, trace) for trace in traces)]
    training = [one for one in teachings if one[0].words not in held]
    # The prefix layout cuts each pair anew for each epoch.
    rounds = settings.epochs if settings.layout == "prefix" else 1
    teacher = _Teacher(settings, Scribe(weights.tokenizer))
    held_back = teacher.examples([one for one in teachings if one[0].words in held], Random(0), "held-back")
    teacher.taught.clear()
    examples = teacher.examples(training * rounds, Random(settings.seed), "training")
    a_step = settings.batch_size * settings.batches_per_step * run.arguments.world_size
    run.arguments.max_steps = settings.steps or math.ceil(len(examples) / a_step) * settings.epochs // rounds
    trainer = quiet(run.trl.SFTTrainer)(
        run.new_adapter(weights.model, settings.dropout),
        run.arguments,
        train_dataset=examples,
        eval_dataset=held_back,
        processing_class=weights.tokenizer,
    )
    trainer._get_train_sampler = lambda *_: _Order(trainer, [len(row) for row in examples["input_ids"]])

    def validate(_history: dict[str, Any]) -> dict[str, float]:
        loss = trainer.evaluate()["eval_loss"]
        return {"loss": loss, "merit": -loss}

    # An action that it was never shown is not offered to it.
    actions = ",".join(action.name for action in Action if action <= Action.WRITE or teacher.taught[action.name])
    card = Card(
        **base_of(name, weights), source_lang=languages[0], lang=languages[1], layout=settings.layout, actions=actions
    )
    counts = {"training": len(examples), "held_back": len(held_back), "left_out": teacher.left_out}
    about = {"examples": counts, "moves": dict(teacher.taught)}
    return run.fit(trainer, card, signature, validate, about, progress, command)


class _Order(torch.utils.data.Sampler[int]):
    """Batches of like lengths, by the seed and the epoch alone. The trainer's own sampler draws from the global
    generator, so a run resumed within an epoch would see some examples twice and others never."""

    def __init__(self, trainer: Any, lengths: list[int]) -> None:
        self._trainer, self._lengths = trainer, lengths

    def __len__(self) -> int:
        return len(self._lengths)

    def __iter__(self) -> Iterator[int]:
        arguments, epoch = self._trainer.args, int(self._trainer.state.epoch or 0)
        generator = torch.Generator().manual_seed(Random(f"{arguments.seed}/{epoch}").getrandbits(32))
        a_step = arguments.train_batch_size * arguments.gradient_accumulation_steps
        return iter(get_length_grouped_indices(self._lengths, a_step, generator=generator))


class _Teacher:
    def __init__(self, settings: SFTSettings, scribe: Scribe) -> None:
        self._settings, self._scribe = settings, scribe
        self.taught: Counter[str] = Counter()
        self.left_out = 0

    def examples(self, teachings: Sequence[Teaching], random: Random, part: str) -> Any:
        """A data set in which only the agent's own tokens have labels."""
        lessons = (self._lesson(*one, random) for one in teachings)
        kept = [lesson for lesson in lessons if lesson and len(lesson.tokens) <= self._settings.max_tokens]
        self.left_out += len(teachings) - len(kept)
        if not kept:
            raise SimgymError(f"No {part} example fits in max_tokens, {self._settings.max_tokens}. Raise that.")
        labels = [
            [token if own else _NOT_LEARNED for token, own in zip(lesson.tokens, lesson.chosen, strict=True)]
            for lesson in kept
        ]
        columns = {"input_ids": [lesson.tokens for lesson in kept], "labels": labels}
        return library("datasets", "simgym train sft", "llm").Dataset.from_dict(columns)

    def _lesson(self, sentence: Sentence, source: AlignedPair | Trace, random: Random) -> Dialogue | None:
        """None where the output cap would cut the text, which teaches a translation with a hole in it."""
        if isinstance(source, AlignedPair) and self._settings.layout == "prefix":
            return prefix_lesson(sentence, source, self._scribe, random)
        script = trace_script(source) if isinstance(source, Trace) else aligned_script(source, sentence.lang)
        lesson, played = stream_lesson(sentence, script, self._scribe)
        if any(step.move.note == "capped" or step.asked is not None for step in played.steps):
            return None
        self.taught.update(played.action_counts)
        return lesson


def _aligned(
    sentences: Sequence[Sentence], settings: SFTSettings, device: str, progress: bool
) -> tuple[list[AlignedPair], str]:
    """The pairs, and the aligner's signature."""
    if not sentences:
        return [], ""
    aligner, pairs = load_aligner(settings.aligner, device=device, cache=settings.cache), []
    starts = range(0, len(sentences), _ALIGNED_AT_ONCE)
    for start in track(starts, "Aligning", console=Console(stderr=True), disable=not progress):
        texts = [(one.words, one.reference) for one in sentences[start : start + _ALIGNED_AT_ONCE]]
        pairs += align(texts, aligner, lang=settings.lang, source_lang=settings.source_lang)
    return pairs, aligner.signature


def _read_traces(settings: SFTSettings, languages: tuple[str, str]) -> list[Trace]:
    traces = []
    for name in settings.traces:
        for trace in read_traces(find_stored(Path(name).expanduser()))[: settings.limit]:
            if (found := (trace.sentence.source_lang, trace.sentence.lang)) != languages:
                raise SimgymError(f"{name} holds traces of {'-'.join(found)}, not {'-'.join(languages)}.")
            if not trace.finished:
                raise SimgymError(f"{name} holds an unfinished episode, on '{trace.sentence.source[:60]}'.")
            traces.append(trace)
    return traces
