"""The training loop: draw prefixes, update, validate, store."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress
from torch.utils.tensorboard import SummaryWriter

from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.core.version import VERSION
from simgym.runtime.devices import resolve_device, training_precision
from simgym.runtime.folders import locked, writing_to
from simgym.training.checkpoint import RESULT, optimiser_tensors, restore_optimiser
from simgym.training.pairs import read_pairs, text_hash
from simgym.training.prefix.examples import Example, Pair, batched, multi_path, prefix_to_full, tokenise
from simgym.training.prefix.folder import ModelFolder
from simgym.training.prefix.settings import SCRATCH, PrefixSettings
from simgym.training.prefix.student import Origin, Student
from simgym.training.validation import hold_back

Draw = Callable[[Pair, Any, np.random.Generator], Example]


@dataclass
class History:
    """What a checkpoint holds besides tensors."""

    stages: list[dict[str, Any]] = field(default_factory=list)
    """Each command that trained: the first, and each one that resumed."""
    steps: int = 0
    epoch: int = 0
    batches: int = 0
    """Used, of this epoch."""
    examples: int = 0
    seconds: float = 0.0
    validations: list[dict[str, float]] = field(default_factory=list)

    @property
    def chosen(self) -> dict[str, float]:
        return min(self.validations, key=lambda one: one["loss"])


def train_prefix(
    settings: PrefixSettings,
    out: str | Path,
    *,
    overwrite: bool = False,
    progress: bool = False,
    command: Sequence[str] = (),
) -> dict[str, Any]:
    """Train into the folder `out`, or resume the run that is there. Returns what `result.json` holds."""
    folder, stored_settings = ModelFolder(out, overwrite), settings.model_dump(mode="json")
    device, sentences = resolve_device(settings.device), read_pairs(settings)
    source_lang, lang = sentences[0].source_lang, sentences[0].lang
    origin = Origin.of(settings, source_lang, lang)
    if origin.name != SCRATCH and folder.path.resolve().is_relative_to(Path(origin.name).resolve()):
        raise SimgymError(f"{folder.path} is, or lies in, the folder of the model to start from. Choose another --out.")
    signature = {
        "languages": f"{source_lang}-{lang}",
        "data": text_hash(sentences),
        "model": origin.signature() + ("" if origin.prompt is None else f":prefix={origin.prompt}"),
    }
    folder.check(stored_settings, signature)
    training, held_back = hold_back(sentences, settings.validation_share)
    bar = Progress(console=Console(stderr=True), disable=not progress)
    with locked(folder.path), TemporaryDirectory() as workspace, bar:
        folder.check(stored_settings, signature)
        folder.clear_scraps()
        stored = folder.load()
        # The folder has a resumed run's tokenizer and frozen weights, and its checkpoint the others.
        student = Student(Origin(str(folder.path.resolve())) if stored else origin, settings, training, Path(workspace))
        with closing(_Trainer(settings, student, training, held_back, folder, device)) as trainer:
            if stored:
                trainer.resume(*stored)
            else:
                trainer.validate()
            history = trainer.history
            # Only now, when every part has worked, is anything in the folder replaced.
            if history.steps < settings.steps:
                stage = {"from_step": history.steps, "steps": settings.steps, "command": list(command)}
                history.stages.append(stage | {"version": VERSION, "device": device, "precision": trainer.precision})
                folder.begin(stored_settings, signature, {"stages": history.stages})
                trainer.save()
            task = bar.add_task("Training", total=settings.steps, completed=history.steps)
            while history.steps < settings.steps:
                trainer.step()
                if history.steps % settings.validate_every == 0 or history.steps == settings.steps:
                    trainer.validate()
                    trainer.save()
                bar.update(
                    task, advance=1, description=f"Training: held-back loss {history.validations[-1]['loss']:.3f}"
                )
        used = {"training": len(trainer.pairs), "held_back": len(trainer.held_back)}
        result = {
            "steps": history.steps,
            "epochs": history.examples / len(trainer.pairs),
            "seconds": history.seconds,
            "pairs": used | {"left_out": len(sentences) - sum(used.values())},
            "chosen": history.chosen,
            "validations": history.validations,
            "signature": signature | {"version": VERSION},
        }
        folder.write_json(RESULT, result)
    return result


class _Trainer:
    """All that is random follows from the seed and the step, so a resumed run equals one that never stopped."""

    def __init__(
        self,
        settings: PrefixSettings,
        student: Student,
        training: Sequence[Sentence],
        held_back: Sequence[Sentence],
        folder: ModelFolder,
        device: str,
    ) -> None:
        self.settings, self.student, self.folder, self.history = settings, student, folder, History()
        self._counted_at = time.perf_counter()
        self.pairs = tokenise(training, student.vocabulary, settings.max_tokens)
        self.held_back = tokenise(held_back, student.vocabulary, settings.max_tokens)
        if not (self.pairs and self.held_back):
            raise SimgymError(
                f"No {'held-back' if self.pairs else 'training'} pair of {', '.join(settings.data)} fits in "
                f"max_tokens, {settings.max_tokens}. Raise that, or split the text into sentences."
            )
        student.model.to(device)
        self.precision = training_precision(settings.precision, device)
        self._autocast = partial(torch.autocast, device.partition(":")[0], torch.bfloat16, self.precision == "bf16")
        self._draw: Draw = (
            multi_path if settings.method == "multi-path" else partial(prefix_to_full, ratio=settings.ratio)
        )
        self._optimiser = torch.optim.AdamW(
            student.learned().values(), betas=(0.9, 0.98), weight_decay=settings.weight_decay, fused=True
        )
        self._batches = self._deal()
        self._log: SummaryWriter | None = None

    def step(self) -> None:
        settings, history = self.settings, self.history
        self.student.model.train()
        torch.manual_seed(int(np.random.SeedSequence([settings.seed, history.steps]).generate_state(1)[0]))
        total = tokens = 0.0
        for _ in range(settings.batches_per_step):
            batch, usual_tokens = next(self._batches)
            with self._autocast():
                loss = self.student.loss(batch, settings.label_smoothing)
            # Not by this batch's own tokens: batches differ in length, and short ones would count for too much.
            (loss / (usual_tokens * settings.batches_per_step)).backward()
            total, tokens = total + loss.item(), tokens + _tokens(batch)
        self._check_finite(total + torch.nn.utils.clip_grad_norm_(self.student.learned().values(), 1.0).item())
        history.steps += 1
        rate = self._optimiser.param_groups[0]["lr"] = self._learning_rate()
        self._optimiser.step()
        self._optimiser.zero_grad()
        self._record("train", {"loss": total / tokens, "learning_rate": rate})

    @torch.no_grad()
    def validate(self) -> None:
        """Nats per token on the held-back pairs: under the method, with the same prefixes each time, and offline."""
        self.student.model.eval()
        losses: dict[str, float] = {}
        draws: dict[str, Draw] = {"loss": self._draw, "offline_loss": partial(prefix_to_full, ratio=0)}
        for name, draw in draws.items():
            random = np.random.default_rng(0)
            examples = [draw(pair, self.student.vocabulary, random) for pair in self.held_back]
            with self._autocast():
                total = sum(self.student.loss(one).item() for one in batched(examples, self.settings.batch_tokens))
            self._check_finite(total)
            losses[name] = total / _tokens(examples)
        self.history.validations.append({"steps": self.history.steps, **losses})

    def save(self) -> None:
        history, now = self.history, time.perf_counter()
        history.seconds, self._counted_at = history.seconds + now - self._counted_at, now
        parts = {"model": self.student.learned(), "optimiser": optimiser_tensors(self._optimiser)}
        tensors = {f"{part}/{name}": tensor.cpu() for part, named in parts.items() for name, tensor in named.items()}
        self.folder.save(tensors, asdict(history))
        self._store_if_chosen()
        self._record("validation", {key: value for key, value in history.validations[-1].items() if key != "steps"})

    def resume(self, tensors: dict[str, torch.Tensor], history: dict[str, Any]) -> None:
        self.history = History(**history)
        with torch.no_grad():
            for name, weight in self.student.learned().items():
                weight.copy_(tensors.pop(f"model/{name}"))
        restore_optimiser(self._optimiser, {key.partition("/")[2]: tensor for key, tensor in tensors.items()})
        self._store_if_chosen()  # A crash can fall between the checkpoint and the model's file.

    def close(self) -> None:
        if self._log is not None:
            with writing_to(self.folder.path):
                self._log.close()

    def _store_if_chosen(self) -> None:
        if self.history.chosen["steps"] == self.history.steps:
            self.folder.store_model(self.student.model, self.student.tokenizer)

    def _deal(self) -> Iterator[tuple[list[Example], float]]:
        """Batches without end, each with the mean weight of a batch. Prefixes are drawn anew for each epoch."""
        history = self.history
        while True:
            random = np.random.default_rng([self.settings.seed, history.epoch])
            order = random.permutation(len(self.pairs))
            examples = [self._draw(self.pairs[at], self.student.vocabulary, random) for at in order]
            batches = batched(examples, self.settings.batch_tokens)
            usual_tokens = _tokens(examples) / len(batches)
            for at in random.permutation(len(batches))[history.batches :]:
                history.batches += 1
                history.examples += len(batches[at])
                yield batches[at], usual_tokens
            history.epoch, history.batches = history.epoch + 1, 0

    def _learning_rate(self) -> float:
        settings, step = self.settings, self.history.steps
        peak_at = max(1, settings.warmup_steps)
        if step <= peak_at:
            return settings.learning_rate * step / peak_at
        if settings.schedule == "inverse-sqrt":
            return settings.learning_rate * math.sqrt(peak_at / step)
        return settings.learning_rate * (settings.steps + 1 - step) / (settings.steps + 1 - peak_at)

    def _check_finite(self, value: float) -> None:
        if not math.isfinite(value):
            raise SimgymError(
                f"The loss is not finite after step {self.history.steps}. Pass --overwrite, with a lower "
                "learning_rate or precision=fp32."
            )

    def _record(self, group: str, values: dict[str, float]) -> None:
        with writing_to(self.folder.path):
            # What a killed run logged after its last checkpoint is hidden.
            self._log = self._log or SummaryWriter(self.folder.path / "tensorboard", purge_step=self.history.steps)
            for name, value in values.items():
                self._log.add_scalar(f"{group}/{name}", value, self.history.steps)


def _tokens(examples: Sequence[Example]) -> float:
    return sum(sum(example.weights) for example in examples)
