"""The settings of `simgym train ppo`. A recipe is a TOML file of these."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from simgym.data import Corpus, load_corpus
from simgym.runtime.settings import Settings

Share = Annotated[float, Field(gt=0, lt=1)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class PPOSettings(Settings):
    data: str = "sample"
    lang: str = "de"
    source_lang: str = "en"
    limit: PositiveInt | None = None
    preset: str = "lite"
    translator: str | None = None
    quality: str | None = None
    reward: str = "default"
    clock: str = "causal"
    actions: str = "all"
    divergence: bool | Literal["lm"] = False
    device: str = "auto"
    cache: bool = True
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    talks: bool = False
    """Train for `simgym/SiMTTalk-v0`. The next two settings count only then."""
    backlogs_s: Annotated[tuple[Seconds, ...], Field(min_length=1)] = (0.0, 0.0, 0.0, 1.0, 2.0, 4.0, 8.0, 16.0)
    """Each group of rollouts starts its sentence with one of these."""
    horizon: PositiveInt = 8
    """How many later sentences a sentence is charged for delaying."""

    steps: PositiveInt = 300_000
    """Environment steps, rounded up to whole rounds of `num_envs` × `round_steps`."""
    num_envs: Annotated[int, Field(ge=2)] = 64
    rollouts_per_sentence: PositiveInt = 8
    round_steps: Annotated[int, Field(ge=2)] = 128
    epochs: PositiveInt = 6
    minibatches: PositiveInt = 8
    learning_rate: PositiveFloat = 3e-3
    """Falls in a line to 0."""
    clip_range: PositiveFloat = 0.3
    entropy_weight: NonNegativeFloat = 0.0
    gae_lambda: Annotated[float, Field(gt=0, le=1)] | None = None
    """Default: 0.85 with foresight, or for a shaped reward on single sentences. Otherwise 1."""
    hidden: tuple[PositiveInt, ...] = (32,)

    teacher: str = "interpreter:k=4"
    """The policy that training starts by imitating."""
    imitation_steps: NonNegativeInt = 6000
    exploration: Share = 0.2
    """How often the imitated start departs from the teacher."""

    foresight: bool = False
    """Start from a search, and pay each move what it changes. The next five settings count only then."""
    lag_weights: tuple[PositiveFloat, PositiveFloat] | None = None
    """Train one policy for every price of lag from the first to the second, in place of the reward's own."""
    on_track: Annotated[float, Field(ge=0, le=1)] = 1.0
    """The share of the rounds, from the first, in which episodes keep to the foreseen translation."""
    search_tries: PositiveInt = 300
    """In how many states the search tries each action that needs the translator."""
    edit_share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of each batch that is kept for the states in which the search tried an edit."""
    temperature: PositiveFloat = 0.05
    """The gain, in seconds of lag, that makes an action e times as likely at the start."""

    validation_share: Share = 0.15
    """Of the sentences, held back to choose the checkpoint. The same ones for every seed."""
    validate_every: PositiveInt = 5
    """In rounds."""

    @model_validator(mode="after")
    def _fit_together(self) -> "PPOSettings":
        if self.lag_weights and not self.foresight:
            raise ValueError("lag_weights needs foresight = true")
        if self.lag_weights and self.lag_weights[0] >= self.lag_weights[1]:
            raise ValueError("lag_weights must be a lower price, then a higher one")
        if self.rollouts_per_sentence < 2 and not self.foresight:
            raise ValueError("without foresight, rollouts_per_sentence must be at least 2: rollouts are compared")
        return self

    def corpus(self, loaded: Corpus | None = None) -> Corpus:
        return load_corpus(loaded or self.data, lang=self.lang, source_lang=self.source_lang, limit=self.limit)
