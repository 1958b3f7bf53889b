"""An LLM under an adapter from `simgym train sft` or `grpo`. With the prefix layout, this is TransLLaMA."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveInt

from simgym.core.actions import Move
from simgym.core.errors import SimgymError
from simgym.core.limits import SETTINGS_BYTES, read_bounded
from simgym.envs.agents import Stage
from simgym.envs.turns import Turns, action_set
from simgym.llm import Backend
from simgym.llm.dialects import LAYOUTS
from simgym.policies.agent import Agent
from simgym.runtime.settings import Settings, validate
from simgym.runtime.specs import call_with_options, import_object, parse_model, parse_spec

AGENT_FORMAT = 1
CARD, ADAPTER, ADAPTER_CONFIG = "agent.json", "adapter_model.safetensors", "adapter_config.json"
_SCALING = ("r", "lora_alpha", "use_rslora", "rank_pattern", "alpha_pattern")
"""What of PEFT's configuration changes the effect of the same weights. The rest varies from one saving to the next."""


class Card(Settings):
    """What playing an adapter needs besides its weights."""

    format: int = AGENT_FORMAT
    model: str
    """The base model's hub name, or the full path of its folder."""
    revision: str
    source_lang: str
    lang: str
    layout: Literal["prefix", "stream", "chat"]
    actions: str
    prompt: str = ""
    """For `chat`: the spec of the prompted agent."""

    @classmethod
    def read(cls, folder: Path) -> "Card":
        values = _read_object(folder / CARD)
        if values.get("format") != AGENT_FORMAT:
            raise SimgymError(f"{folder / CARD} has format {values.get('format')}, not {AGENT_FORMAT}. Upgrade simgym.")
        return validate(cls, values, folder / CARD)

    def agent(self, k: int | None = None) -> Agent:
        """Without a backend. By default, `k` is that of a chat's prompt, or 1."""
        if self.layout != "chat":
            return Agent(LAYOUTS[self.layout], action_set(self.actions), 1 if k is None else k)
        options = parse_spec(self.prompt)[1] | ({} if k is None else {"k": str(k)})
        agent = call_with_options(import_object("simgym.policies.prompted:Prompted"), options, "policy 'prompted'")
        agent.actions &= action_set(self.actions)
        return agent

    def check_languages(self, source_lang: str, lang: str, origin: Path) -> None:
        if (source_lang, lang) != (self.source_lang, self.lang):
            raise SimgymError(f"{origin} was trained for {self.source_lang}-{self.lang}, not {source_lang}-{lang}.")

    def check_base(self, name: str, origin: Path) -> None:
        if name.rpartition("@")[2] != self.revision:
            raise SimgymError(
                f"{origin} was trained on {self.model}@{self.revision}, and this is {name}. "
                "Pass --model with a copy of that model."
            )


class Tuned:
    """`k` is TransLLaMA's gate on the start. `--model` may name a copy of the base model, and give its options."""

    writes_text = warms_up = True

    def __init__(self, path: str | Path, k: int | None = None) -> None:
        self.path, self.card = Path(path), Card.read(Path(path))
        self.agent = self.card.agent(k)
        self.signature = getattr(self.agent, "signature", None)
        """Of a chat's prompt."""

    def prepare(self, stage: Stage) -> str:
        self.agent.backend = self.agent.backend or self._load(stage)
        return self.agent.prepare(stage)

    @property
    def batch_size(self) -> int | None:
        return self.agent.batch_size

    def __call__(self, turns: Turns) -> list[Move]:
        for view in turns.views:
            self.card.check_languages(view.source_lang, view.lang, self.path)
        if self.agent.backend is None:
            self.prepare(Stage())
        return self.agent(turns)

    def _load(self, stage: Stage) -> Backend:
        from simgym.llm.local import LocalBackend
        from simgym.llm.weights import Precision, load_llm, with_adapter

        def load(name: str, precision: Precision = "auto", batch_size: PositiveInt | None = None) -> Any:
            base = load_llm(name, precision, stage.device)
            self.card.check_base(base.name, self.path)
            signature = f"{base.name}+{adapter_hash(self.path)}:{base.precision}"
            return LocalBackend(with_adapter(base.model, self.path), base.tokenizer, signature, batch_size)

        spec = stage.model or self.card.model
        name, options = parse_model(spec)
        if name == "endpoint":
            raise SimgymError(f"{self.path} is an adapter, which needs a local model, not an endpoint.")
        return call_with_options(load, options, f"language model '{name}'", name=name)


def is_adapter(path: str | Path) -> bool:
    return any(Path(path, name).is_file() for name in (CARD, ADAPTER))


def adapter_hash(path: str | Path) -> str:
    digest = hashlib.sha256(Card.read(Path(path)).model_dump_json(exclude={"model"}).encode())
    config = _read_object(Path(path, ADAPTER_CONFIG))
    digest.update(json.dumps([config.get(key) for key in _SCALING], sort_keys=True).encode())
    try:
        with Path(path, ADAPTER).open("rb") as file:
            return hashlib.file_digest(file, lambda: digest).hexdigest()[:12]
    except OSError as error:
        raise SimgymError(f"Cannot read {Path(path, ADAPTER)}: {error.strerror}.") from None


def _read_object(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(read_bounded(path, SETTINGS_BYTES))
    except (ValueError, RecursionError) as error:
        raise SimgymError(f"{path}: not valid JSON: {error}.") from None
    if not isinstance(values, dict):
        raise SimgymError(f"{path} must hold a JSON object.")
    return values
