"""Translators turn a bare action into a move."""

from pathlib import Path

from simgym.core.errors import SimgymError
from simgym.core.text import language
from simgym.runtime.presets import load_preset
from simgym.runtime.specs import Registry, call_with_options, import_object, parse_model
from simgym.translators.base import Guess, State, Translator
from simgym.translators.own import OwnTranslator

__all__ = ["Guess", "State", "Translator", "load_translator"]

_BUILT_IN = Registry("translator", {"reference": "simgym.translators.reference:load_reference"})


def load_translator(
    spec: str | Path | Translator | None = None,
    *,
    lang: str,
    source_lang: str = "en",
    preset: str = "lite",
    device: str = "auto",
    cache: bool = True,
) -> Translator:
    """A seq2seq or causal language model by hub name or folder, with options as in `google-t5/t5-small:precision=fp32`;
    a user's own as `module:object`; `reference`, which replays a given translation; or the preset's."""
    lang, source_lang = language(lang), language(source_lang)
    if spec is None:
        spec = load_preset(preset).translator(source_lang, lang)
    if not isinstance(spec, str | Path):
        return _checked(spec, type(spec).__name__)
    context = {"lang": lang, "source_lang": source_lang, "device": device, "cache": cache}
    # As with policies, a built-in name wins over a folder of that name; `./reference` is the folder.
    if isinstance(spec, str) and spec.strip().partition(":")[0] in _BUILT_IN.targets:
        return _BUILT_IN.build(spec, **context)
    if isinstance(spec, str) and spec.strip().partition(":")[0] == "endpoint":
        raise SimgymError(
            "A translator must be a local model: an endpoint cannot continue committed output or give its attention. "
            "To use an endpoint's model, let it write its own text, with --policy prompted."
        )
    name, options = parse_model(spec)
    if ":" in name and not Path(name).is_dir():
        return _checked(Registry("translator", {}).build(str(spec), **context), name)
    is_causal_lm = import_object("simgym.translators.causal:is_causal_lm")
    kind = "causal:CausalTranslator" if is_causal_lm(name) else "seq2seq:Seq2SeqTranslator"
    return call_with_options(
        import_object(f"simgym.translators.{kind}"), options, f"translator '{name}'", model=name, **context
    )


def _checked(translator: Translator, name: str) -> Translator:
    is_ours = type(translator).__module__.startswith("simgym.")
    return translator if is_ours else OwnTranslator(translator, name)
