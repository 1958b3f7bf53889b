"""The settings of `simgym train prefix`. A recipe is a TOML file of these."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from pydantic_core import PydanticCustomError

from simgym.runtime.settings import Settings

SCRATCH = "scratch"
"""As the `model`: a new Marian model, with vocabularies learned from the data."""
_SIZES = ("vocab_size", "width", "feed_width", "layers", "heads")
_FROM_SCRATCH = {"steps": 3000, "learning_rate": 2e-3, "warmup_steps": 200, "freeze_embeddings": False}

Fraction = Annotated[float, Field(ge=0, lt=1)]


class PrefixSettings(Settings):
    data: tuple[str, ...] = Field(("sample",), min_length=1)
    """Corpora, which are joined. One that is named twice counts twice."""
    lang: str = "de"
    source_lang: str = "en"
    limit: PositiveInt | None = None
    """Of each corpus."""
    preset: str = "lite"
    model: Annotated[str, Field(min_length=1)] | None = None
    """A hub name, a folder, or `scratch`. Default: the preset's translator."""
    device: str = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """Of the products. Weights are always fp32."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    method: Literal["prefix-to-full", "multi-path"] = "prefix-to-full"
    ratio: Annotated[float, Field(ge=0, le=1)] = 0.5
    """How often Prefix-to-Full cuts the source. 0 is ordinary training on whole sentences."""

    steps: PositiveInt = 200
    batch_tokens: PositiveInt = 1500
    """Source and target tokens together, with padding."""
    batches_per_step: PositiveInt = 1
    learning_rate: PositiveFloat = 3e-4
    warmup_steps: NonNegativeInt = 10
    schedule: Literal["linear", "inverse-sqrt"] = "linear"
    """How the learning rate falls after the warm-up."""
    weight_decay: NonNegativeFloat = 0.0
    dropout: Fraction = 0.1
    label_smoothing: Fraction = 0.0
    freeze_embeddings: bool = True
    """And the output layer."""
    max_tokens: PositiveInt = 256
    """A pair with a longer side is left out."""

    validation_share: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """Of the pairs, held back to choose the checkpoint. The same ones for every seed."""
    validate_every: PositiveInt = 50
    """In steps. A checkpoint is stored each time."""

    vocab_size: Annotated[int, Field(ge=8)] = 5000
    """At most, for each language."""
    width: PositiveInt = 128
    feed_width: PositiveInt = 512
    layers: PositiveInt = 2
    """In the encoder, and in the decoder."""
    heads: PositiveInt = 4

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        if isinstance(values.get("data"), str):
            values = values | {"data": [values["data"]]}
        return _FROM_SCRATCH | values if values.get("model") == SCRATCH else values

    @model_validator(mode="after")
    def _check(self) -> Self:
        changed = {key for key, field in type(self).model_fields.items() if getattr(self, key) != field.default}
        if self.model != SCRATCH and (sizes := [key for key in _SIZES if key in changed]):
            raise refusal(f"{sizes[0]} is the size of a new model, so it needs --model {SCRATCH}")
        if self.method == "multi-path" and "ratio" in changed:
            raise refusal("ratio belongs to the method prefix-to-full, not to multi-path")
        if self.model == SCRATCH and self.freeze_embeddings:
            raise refusal("a new model has to learn its embeddings: set freeze_embeddings=false")
        if self.width % self.heads:
            raise refusal(f"the width, {self.width}, must be a multiple of the heads, {self.heads}")
        return self


def refusal(cause: str) -> PydanticCustomError:
    return PydanticCustomError("settings", "{cause}", {"cause": cause})
