"""The model in training: where it starts from, and its loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer

from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.runtime.models import load_weights, loading, model_id
from simgym.runtime.presets import load_preset
from simgym.runtime.specs import parse_model
from simgym.training.prefix.examples import Example
from simgym.training.prefix.scratch import new_marian
from simgym.training.prefix.settings import SCRATCH, PrefixSettings
from simgym.translators.engines import UNIDIRECTIONAL
from simgym.translators.engines.plain import encode
from simgym.translators.prompts import declare_prompt, language_prompt
from simgym.translators.vocabulary import Vocabulary

_INSTEAD = f"Pass --model with a T5 or Marian model that can be reached or with its folder, or --model {SCRATCH}."


@dataclass(frozen=True)
class Origin:
    """A model to start from."""

    name: str
    prompt: str | None = None
    """Default: the one that its files give for the languages."""

    @classmethod
    def of(cls, settings: PrefixSettings, source_lang: str, lang: str) -> "Origin":
        spec = settings.model or load_preset(settings.preset).translator(source_lang, lang)
        name, options = parse_model(spec)
        if others := sorted(set(options) - {"prefix"}):
            raise SimgymError(f"Of a translator's options, training takes only prefix, not {others[0]}: '{spec}'.")
        if name == SCRATCH and settings.model != SCRATCH:
            raise SimgymError(f"A new model is asked for with --model {SCRATCH}, without options.")
        return cls(name, options.get("prefix"))

    def signature(self) -> str:
        if self.name == SCRATCH:
            return SCRATCH
        with loading(self.name, "model", _INSTEAD):
            _config(self.name)
            return model_id(self.name)


class Student:
    def __init__(
        self, origin: Origin, settings: PrefixSettings, sentences: Sequence[Sentence], workspace: Path
    ) -> None:
        """`workspace` holds a new tokenizer's files for as long as this lives."""
        source_lang, lang, name = sentences[0].source_lang, sentences[0].lang, origin.name
        if name == SCRATCH:
            self.model, self.tokenizer = new_marian(settings, sentences, workspace)
            prompt = ""
        else:
            with loading(name, "model", _INSTEAD):
                config, self.tokenizer = _config(name), AutoTokenizer.from_pretrained(name)
                setattr(config, "dropout_rate" if config.model_type == "t5" else "dropout", settings.dropout)
                given = origin.prompt
                prompt = language_prompt(name, config, self.tokenizer, source_lang, lang) if given is None else given
                arguments = {"config": config, "dtype": torch.float32, "attn_implementation": "eager"}
                self.model = load_weights(AutoModelForSeq2SeqLM, name, **arguments)
                model_id(name)  # Refuses a folder that changed meanwhile.
        declare_prompt(self.model.config, source_lang, lang, prompt)
        if settings.method == "multi-path":
            setattr(self.model.config, UNIDIRECTIONAL, True)
        self.vocabulary = Vocabulary(self.tokenizer, self.model.config, prompt, source_lang, lang)

        stacks = self.model.get_encoder(), self.model.get_decoder()
        # Marian's positions are sinusoids, which are not stored with the model.
        frozen = [stack.embed_positions for stack in stacks if hasattr(stack, "embed_positions")]
        if settings.freeze_embeddings:
            frozen += [*(stack.embed_tokens for stack in stacks), self.model.get_output_embeddings()]
        self.model.requires_grad_(True)
        for module in frozen:
            module.requires_grad_(False)

    def learned(self) -> dict[str, torch.Tensor]:
        return {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}

    def logits(self, batch: Sequence[Example]) -> torch.Tensor:
        """For each weighted target token of each example, in order: tokens × vocabulary."""
        mask = self._pad([(1,) * len(example.source) for example in batch])
        real = self._pad([(True,) * len(example.weights) for example in batch])
        encoded = encode(self.model, self._pad([example.source for example in batch]), mask)
        # The output layer is the costliest, and padding needs none.
        unpadded = self.model.get_output_embeddings().register_forward_pre_hook(lambda _, given: given[0][real])
        try:
            outputs = self._pad([example.target[:-1] for example in batch])
            return self.model(
                encoder_outputs=(encoded,), attention_mask=mask, decoder_input_ids=outputs, use_cache=False
            ).logits
        finally:
            unpadded.remove()

    def loss(self, batch: Sequence[Example], label_smoothing: float = 0.0) -> torch.Tensor:
        """The weighted sum of the tokens' cross-entropies."""
        device = self.model.device
        wanted = torch.tensor([token for example in batch for token in example.target[1:]], device=device)
        weights = torch.tensor([weight for example in batch for weight in example.weights], device=device)
        logits = self.logits(batch).float()
        losses = torch.nn.functional.cross_entropy(logits, wanted, reduction="none", label_smoothing=label_smoothing)
        return (losses * weights).sum()

    def _pad(self, rows: Sequence[Sequence[int]]) -> torch.Tensor:
        return pad_sequence([torch.tensor(row) for row in rows], batch_first=True).to(self.model.device)


def _config(name: str) -> Any:
    config = AutoConfig.from_pretrained(name)
    if config.model_type not in ("t5", "marian"):
        raise ValueError(f"it is a {config.model_type} model")
    return config
