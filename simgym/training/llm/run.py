"""What SFT and GRPO share: a model under LoRA, and a TRL trainer that validates, keeps its best adapter and resumes."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

from rich.console import Console
from rich.progress import Progress
from torch.utils.tensorboard import SummaryWriter
from transformers import PrinterCallback, TrainerCallback, set_seed

from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.core.version import VERSION
from simgym.llm.weights import Weights, load_llm
from simgym.policies.tuned import Card
from simgym.runtime.devices import resolve_device, training_precision
from simgym.runtime.folders import locked, writing_to
from simgym.runtime.optional import library
from simgym.training.checkpoint import RESULT
from simgym.training.llm.folder import CHECKPOINTS, AdapterFolder
from simgym.training.llm.settings import LoraSettings
from simgym.training.validation import hold_back

Validate = Callable[[dict[str, Any]], dict[str, float]]
"""From the history, to which it may add, to figures on the held-back sentences. The highest `merit` is kept."""


class Run:
    """Under `accelerate launch`, each process has one, and the first alone writes."""

    def __init__(self, kind: str, settings: LoraSettings, out: str | Path, overwrite: bool) -> None:
        self.trl, self._peft = (library(name, f"simgym train {kind}", "llm") for name in ("trl", "peft"))
        self.settings, self.folder = settings, AdapterFolder(kind, out, overwrite)
        self._kind = resolve_device(settings.device)
        if self._kind not in ("cpu", "cuda"):
            raise SimgymError(
                f"LLMs are trained on cpu or cuda, not '{settings.device}'. Choose GPUs with CUDA_VISIBLE_DEVICES."
            )
        self.precision: Any = training_precision(settings.precision, self._kind)
        self.folder.check(settings.model_dump(mode="json"), {})

    def configure(self, config: Any, **own: Any) -> None:
        """Make the trainer's `arguments`, which also joins the other processes."""
        settings = self.settings
        self.arguments = config(
            output_dir=str(self.folder.path / CHECKPOINTS),
            use_cpu=self._kind == "cpu",
            bf16=self.precision != "fp32",
            seed=settings.seed,
            warmup_steps=settings.warmup_steps,
            activation_checkpointing=settings.activation_checkpointing,
            ddp_find_unused_parameters=False,
            dataloader_pin_memory=False,
            save_strategy="no",
            logging_steps=1,
            logging_nan_inf_filter=False,
            report_to="none",
            disable_tqdm=True,
            **own,
        )
        self.device = "cpu" if self._kind == "cpu" else str(self.arguments.device)
        # Else one process would spread each batch over all GPUs.
        self.arguments._n_gpu = min(self.arguments.n_gpu, 1)

    def split(self, sentences: Sequence[Sentence]) -> tuple[list[Sentence], list[Sentence]]:
        share = min(self.settings.validation_share, self.settings.validation_most / len(sentences))
        return hold_back(sentences, share)

    def load(self, name: str) -> Weights:
        if self.folder.path.resolve().is_relative_to(Path(name).resolve()):
            raise SimgymError(f"{self.folder.path} is, or lies in, the folder of the model. Choose another --out.")
        weights = load_llm(name, self.precision, self.device)
        if (self.device, self.precision) == ("cpu", "bf16"):
            # There, the fused kernel's backward pass takes a fifth of a step.
            weights.model.set_attn_implementation("eager")
        return weights

    def new_adapter(self, model: Any, dropout: float) -> Any:
        set_seed(self.settings.seed)
        shape = {"r": self.settings.rank, "lora_alpha": self.settings.alpha, "lora_dropout": dropout}
        config = self._peft.LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear", **shape)
        return self._peft.get_peft_model(model, config)

    def fit(
        self,
        trainer: Any,
        card: Card,
        signature: Mapping[str, str],
        validate: Validate,
        about: Mapping[str, Any],
        progress: bool,
        command: Sequence[str],
    ) -> dict[str, Any]:
        """Train, or resume. Returns what `result.json` holds."""
        folder, arguments, settings = self.folder, self.arguments, self.settings.model_dump(mode="json")
        first, together = arguments.process_index == 0, trainer.accelerator.wait_for_everyone
        signature = {**signature, "processes": str(arguments.world_size)}
        trainer.remove_callback(PrinterCallback)
        trainer._save_checkpoint = folder.saving()(trainer._save_checkpoint)
        with ExitStack() as stack:
            if first:
                stack.enter_context(locked(folder.path))
            folder.check(settings, signature)
            checkpoint, history = folder.latest() or (
                None,
                {"stages": [], "seconds": 0.0, "step_seconds": [], "validations": []},
            )
            bar = stack.enter_context(Progress(console=Console(stderr=True), disable=not (progress and first)))
            keeper = _Keeper(trainer, folder, card, history, validate, self.settings.validate_every, bar)
            stack.callback(keeper.close)
            if not checkpoint:
                keeper.validate(0)
            together()
            done = history["validations"][-1]["steps"]
            if done < arguments.max_steps:
                stage = {"from_step": done, "steps": arguments.max_steps, "command": list(command), "version": VERSION}
                history["stages"].append(stage | {"device": self.device, "precision": self.precision})
                # Only now, when every part has worked, is anything in the folder replaced.
                if first:
                    folder.begin(settings, signature, {"stages": history["stages"]})
                together()
                trainer.add_callback(keeper)
                trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
            result = {"steps": history["validations"][-1]["steps"], "seconds": history["seconds"], **about}
            result["seconds_a_step"] = median(history["step_seconds"])
            result |= {"chosen": keeper.chosen, "validations": history["validations"], "signature": signature}
            if first:
                folder.write_json(RESULT, result)
            together()
        return result


class _Keeper(TrainerCallback):
    def __init__(
        self,
        trainer: Any,
        folder: AdapterFolder,
        card: Card,
        history: dict[str, Any],
        validate: Validate,
        every: int,
        bar: Progress,
    ) -> None:
        self._trainer, self._folder, self._card, self._history = trainer, folder, card, history
        self._validate, self._every, self._bar = validate, every, bar
        self._task = bar.add_task("Training", total=trainer.args.max_steps)
        self._writes, self._counted_at = trainer.args.process_index == 0, time.perf_counter()
        self._log: SummaryWriter | None = None

    @property
    def chosen(self) -> dict[str, float]:
        return max(self._history["validations"], key=lambda one: one["merit"])

    def validate(self, step: int) -> None:
        self._history["validations"].append({"steps": step, **self._validate(self._history)})
        self._check_finite(self._history["validations"][-1]["merit"], step)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # A checkpoint holds the rate of the old schedule, which is 0 where a finished run is given more steps.
        schedule = self._trainer.lr_scheduler
        for group, share in zip(self._trainer.optimizer.param_groups, schedule.lr_lambdas, strict=True):
            group["lr"] = group["initial_lr"] * share(state.global_step)
        if self._writes:
            with writing_to(self._folder.path):
                # What a killed run logged after its last checkpoint is hidden.
                self._log = SummaryWriter(self._folder.path / "tensorboard", purge_step=state.global_step)
        if not state.global_step:
            self._keep(0)

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # All chance follows from the seed and the step, so a resumed run equals one that never stopped.
        set_seed(Random(f"{args.seed}/{state.global_step}/{args.process_index}").getrandbits(32))
        self._step_began_at = time.perf_counter()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        step = state.global_step
        self._history["step_seconds"].append(round(time.perf_counter() - self._step_began_at, 3))
        self._bar.update(self._task, completed=step)
        if step % self._every == 0 or step == args.max_steps:
            self.validate(step)
            control.should_save = control.should_log = True

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        if "grad_norm" in logs:
            self._check_finite(logs["grad_norm"], state.global_step)
            self._record("train", logs, state.global_step)
            shown = "reward" if "reward" in logs else "loss"
            self._bar.update(self._task, description=f"Training: {shown} {logs[shown]:.3f}")

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        now = time.perf_counter()
        self._history["seconds"] += now - self._counted_at
        self._counted_at = now
        self._trainer.accelerator.wait_for_everyone()
        # A crash between the two repeats these steps, which gives the same adapter again.
        self._keep(state.global_step)
        if self._writes:
            self._folder.seal(state.global_step, self._history)

    def close(self) -> None:
        if self._log:
            with writing_to(self._folder.path):
                self._log.close()

    def _keep(self, step: int) -> None:
        self._record("validation", self._history["validations"][-1], step)
        if self._writes and self.chosen["steps"] == step:
            self._folder.store_adapter(self._trainer.accelerator.unwrap_model(self._trainer.model), self._card)

    def _record(self, group: str, values: Mapping[str, Any], step: int) -> None:
        with writing_to(self._folder.path):
            for name, value in values.items():
                if self._log and name != "steps" and isinstance(value, int | float):
                    self._log.add_scalar(f"{group}/{name}", value, step)

    def _check_finite(self, value: float, step: int) -> None:
        if not math.isfinite(value):
            raise SimgymError(f"The loss is not finite at step {step}. Pass --overwrite, with a lower learning_rate.")


def quiet(trainer_class: Any) -> Any:
    """TRL's trainer without its report of each training to the hub, and without its model card."""
    silent = dict.fromkeys(("_send_telemetry", "create_model_card"), lambda *_, **__: None)
    return type(trainer_class.__name__, (trainer_class,), silent)


def base_of(name: str, weights: Weights) -> dict[str, Any]:
    """What a card says of the base model."""
    path = Path(name)
    return {"model": str(path.resolve()) if path.is_dir() else name, "revision": weights.name.rpartition("@")[2]}
