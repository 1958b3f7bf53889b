"""Whisper through OpenAI's own package, with its own weights or with those of a transformers checkpoint."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from simgym.runtime.models import loading, model_id
from simgym.runtime.optional import library
from simgym.speech.recognisers import Transcription
from simgym.speech.timed_words import TimedWord

_INSTEAD = "Pass one of its names, such as large-v2, a .pt file, or a hub name or folder, such as openai/whisper-small."
_RENAMED = {
    r"\.layers\.": ".blocks.",
    r"\.self_attn_layer_norm\.": ".attn_ln.",
    r"\.encoder_attn_layer_norm\.": ".cross_attn_ln.",
    r"\.final_layer_norm\.": ".mlp_ln.",
    r"\.self_attn\.": ".attn.",
    r"\.encoder_attn\.": ".cross_attn.",
    r"\.q_proj\.": ".query.",
    r"\.k_proj\.": ".key.",
    r"\.v_proj\.": ".value.",
    r"\.out_proj\.": ".out.",
    r"\.fc1\.": ".mlp.0.",
    r"\.fc2\.": ".mlp.2.",
    r"\.embed_positions\.weight": ".positional_embedding",
    r"\.embed_tokens\.": ".token_embedding.",
    r"^encoder\.layer_norm\.": "encoder.ln_post.",
    r"^decoder\.layer_norm\.": "decoder.ln.",
}


class OpenaiWhisper:
    """The form of `name` alone says where the weights come from. Neither source stands in for the other."""

    def __init__(self, name: str, device: str) -> None:
        self._whisper = whisper = library("whisper", "The openai-whisper backend", "speech,whisper")
        is_file = Path(name).is_file()
        with loading(Path(name).name if is_file else name, "speech model", _INSTEAD):
            if is_file:
                with Path(name).open("rb") as file:
                    weights = f"{Path(name).name}@{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"
                self._model = whisper.load_model(str(Path(name).resolve()), device)
            elif name in whisper.available_models():
                self._model, weights = whisper.load_model(name, device), f"{name}@{whisper.__version__}"
            else:
                self._model, weights = _converted(whisper, name).to(device), model_id(name)
        self.id = f"openai-whisper:{weights}"
        known = list(whisper.tokenizer.LANGUAGES)[: self._model.num_languages]
        self.languages: Sequence[str] = known if self._model.is_multilingual else ["en"]

    def language_probabilities(self, samples: np.ndarray) -> dict[str, float]:
        return self._model.detect_language(self._mel(samples))[1] if self._model.is_multilingual else {"en": 1.0}

    def transcribe(self, samples: np.ndarray, lang: str, max_tokens: int) -> Transcription:
        options = self._whisper.DecodingOptions(
            language=lang, sample_len=max_tokens, without_timestamps=True, fp16=False
        )
        result = self._model.decode(self._mel(samples), options)
        return Transcription(result.text, len(result.tokens) < max_tokens, result.no_speech_prob, result.avg_logprob)

    def align(self, samples: np.ndarray, lang: str, text: str) -> list[TimedWord]:
        model = self._model
        tokenizer = self._whisper.tokenizer.get_tokenizer(
            model.is_multilingual, num_languages=model.num_languages, language=lang, task="transcribe"
        )
        tokens = tokenizer.encode(text, disallowed_special=())
        if len(tokenizer.sot_sequence) + len(tokens) + 2 > model.dims.n_text_ctx:
            return []
        frames = len(samples) // self._whisper.audio.HOP_LENGTH
        pieces = self._whisper.timing.find_alignment(model, tokenizer, tokens, self._mel(samples), frames)
        return [TimedWord(piece.word, float(piece.start), float(piece.end)) for piece in pieces]

    def _mel(self, samples: np.ndarray) -> torch.Tensor:
        padded = self._whisper.pad_or_trim(torch.tensor(samples))
        return self._whisper.log_mel_spectrogram(padded, self._model.dims.n_mels).to(self._model.device)


def _converted(whisper: Any, name: str) -> Any:
    from simgym.speech.whisper_transformers import load_whisper

    source = load_whisper(name)
    config = source.config
    dimensions = whisper.ModelDimensions(
        n_mels=config.num_mel_bins,
        n_audio_ctx=config.max_source_positions,
        n_audio_state=config.d_model,
        n_audio_head=config.encoder_attention_heads,
        n_audio_layer=config.encoder_layers,
        n_vocab=config.vocab_size,
        n_text_ctx=config.max_target_positions,
        n_text_state=config.d_model,
        n_text_head=config.decoder_attention_heads,
        n_text_layer=config.decoder_layers,
    )
    model = whisper.Whisper(dimensions)
    model.load_state_dict({_renamed(key): value for key, value in source.model.state_dict().items()}, assign=True)
    heads = torch.zeros(config.decoder_layers, config.decoder_attention_heads, dtype=torch.bool)
    for layer, head in source.generation_config.alignment_heads:
        heads[layer, head] = True
    model.register_buffer("alignment_heads", heads.to_sparse(), persistent=False)
    return model.eval()


def _renamed(key: str) -> str:
    for pattern, replacement in _RENAMED.items():
        key = re.sub(pattern, replacement, key)
    return key
