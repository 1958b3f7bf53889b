"""Causal language models, local or behind an endpoint. Importing this loads no model library."""

from pathlib import Path

from simgym.core.errors import SimgymError
from simgym.llm.dialogue import Ask, Backend, Dialogue, Option
from simgym.runtime.presets import load_preset
from simgym.runtime.specs import Registry, call_with_options, import_object, parse_model

__all__ = ["Ask", "Backend", "Dialogue", "Option", "chosen_llm", "load_backend"]

_BUILT_IN = Registry("backend", {"endpoint": "simgym.llm.endpoint:Endpoint"})


def load_backend(
    spec: str | Path | None = None, *, preset: str = "lite", device: str = "auto", cache: bool = True
) -> Backend:
    """A local model by hub name or folder, with options as in `Qwen/Qwen3-8B:precision=nf4`; `endpoint:model=NAME`;
    or the preset's."""
    spec = chosen_llm(spec, preset)
    if spec.partition(":")[0] in _BUILT_IN.targets:
        return _BUILT_IN.build(spec, cache=cache)
    name, options = parse_model(spec)
    load = import_object("simgym.llm.local:load_local")
    return call_with_options(load, options, f"language model '{name}'", name=name, device=device)


def chosen_llm(spec: str | Path | None, preset: str) -> str:
    if not (chosen := str(spec or load_preset(preset).llm).strip()):
        raise SimgymError(f"The preset '{preset}' names no llm. Pass --model with a hub name or a folder.")
    return chosen
