"""The settings of `simgym train sft` and `grpo`. A recipe is a TOML file of these."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from simgym.runtime.settings import Settings
from simgym.training.prefix.settings import Fraction, refusal


class LoraSettings(Settings):
    lang: str = "de"
    source_lang: str = "en"
    limit: PositiveInt | None = None
    """Of each corpus."""
    preset: str = "lite"
    model: Annotated[str, Field(min_length=1)] | None = None
    """A hub name or a folder. Default: the preset's LLM."""
    device: str = "auto"
    precision: Literal["auto", "fp32", "bf16", "nf4"] = "auto"
    """Of the frozen weights. `nf4` is QLoRA."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    cache: bool = True

    rank: PositiveInt = 16
    alpha: PositiveFloat = 32
    batch_size: PositiveInt = 16
    """Rows in one forward pass of one process."""
    warmup_steps: NonNegativeInt = 10
    activation_checkpointing: bool = False

    validation_share: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """Of the sentences, held back to choose the checkpoint. The same ones for every seed."""
    validation_most: PositiveInt = 200
    validate_every: PositiveInt = 50
    """In steps. A checkpoint is stored each time."""


class SFTSettings(LoraSettings):
    data: tuple[str, ...] = ()
    """Corpora, whose references are aligned. Default: sample, unless there are traces."""
    traces: tuple[str, ...] = ()
    """Run folders or trace files, whose moves are learned as they stand."""
    layout: Literal["prefix", "stream"] = "stream"
    aligner: str = "simalign"

    epochs: PositiveInt = 2
    steps: PositiveInt | None = None
    """In place of epochs."""
    batches_per_step: PositiveInt = 1
    learning_rate: PositiveFloat = 5e-4
    dropout: Fraction = 0.1
    max_tokens: PositiveInt = 1024
    """A longer example is left out."""

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        values = values | {key: [values[key]] for key in ("data", "traces") if isinstance(values.get(key), str)}
        return values if values.get("data") or values.get("traces") else values | {"data": ["sample"]}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.traces and self.layout == "prefix":
            raise refusal("the prefix layout has READ and WRITE only, so traces need layout=stream")
        return self


class GRPOSettings(LoraSettings):
    """`model` may also be the folder of an SFT or GRPO run, whose adapter is then trained further."""

    data: str = "sample"
    prompt: str = "prompted"
    """Where `model` is no adapter: the agent to start from."""
    actions: str | None = None
    """Those allowed besides READ and WRITE. Default: those of the start."""
    quality: str | None = None
    reward: str = "default"
    clock: str = "causal"

    steps: PositiveInt = 100
    sentences_per_step: PositiveInt = 4
    """In each process."""
    rollouts_per_sentence: Annotated[int, Field(ge=2)] = 8
    temperature: PositiveFloat = 1.0
    learning_rate: PositiveFloat = 5e-5
    kl_weight: NonNegativeFloat = 0.0
    """TRL's beta: the price of leaving the start."""
    scale_rewards: Literal["group", "batch", "none"] = "batch"
    """Whose spread divides the advantages. `group` makes much of a sentence whose rollouts hardly differ."""

    @property
    def rollouts(self) -> int:
        return self.sentences_per_step * self.rollouts_per_sentence

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.rollouts % min(self.batch_size, self.rollouts):
            raise refusal(f"the {self.rollouts} rollouts of a step must be a multiple of batch_size, {self.batch_size}")
        if self.prompt.partition(":")[0] != "prompted":
            raise refusal(f"prompt is a spec of the policy 'prompted', not '{self.prompt}'")
        return self
