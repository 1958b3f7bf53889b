"""The models that simgym runs, in their real layouts and sizes but with random weights. Nothing is downloaded."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import comet_checkpoints
import llm_checkpoints
import seq2seq_checkpoints


class Size(NamedTuple):
    """The feed-forward layers of all these models are four times as wide as `width`."""

    width: int
    layers: int
    heads: int
    vocabulary: int

    @property
    def weight_std(self) -> float:
        """BERT's usual 0.02 at a width of 1024, and the same gain at any other."""
        return 0.64 / self.width**0.5


class Model(NamedTuple):
    build: Callable[[Path, Size], object]
    size: Size
    scorer: str | None = None
    """Its name among the scorers. None for a translator."""


def _t5(folder: Path, size: Size) -> None:
    shape = {"d_model": size.width, "d_kv": size.width // size.heads, "d_ff": 4 * size.width}
    shape |= {"num_layers": size.layers, "num_heads": size.heads, "vocab_size": size.vocabulary}
    seq2seq_checkpoints.t5(folder, shape)


def _marian(folder: Path, size: Size) -> None:
    stack = {"layers": size.layers, "attention_heads": size.heads, "ffn_dim": 4 * size.width}
    shape: dict[str, Any] = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in stack.items()}
    # Wider weights than an encoder's, so that attention is far from even.
    shape |= {"d_model": size.width, "vocab_size": size.vocabulary, "init_std": 2 * size.weight_std}
    seq2seq_checkpoints.marian(folder, size=shape)


def _minilm(folder: Path, size: Size) -> None:
    special = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", "unk_token": "<unk>"}
    tokenizer = comet_checkpoints.sample_tokenizer(words=None)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, model_max_length=512, **special).save_pretrained(folder)
    torch.manual_seed(0)
    BertModel(BertConfig(**_encoder_shape(size))).save_pretrained(folder)


def _comet(kind: str, folder: Path, size: Size) -> None:
    settings = {"hidden_sizes": [3 * size.width, size.width]} | ({"word_layer": size.layers} if kind == "kiwi" else {})
    comet_checkpoints.build(folder, kind, settings=settings, size=_encoder_shape(size), words=None)


def _encoder_shape(size: Size) -> dict[str, Any]:
    return {
        "hidden_size": size.width,
        "intermediate_size": 4 * size.width,
        "num_hidden_layers": size.layers,
        "num_attention_heads": size.heads,
        "vocab_size": size.vocabulary,
        "initializer_range": size.weight_std,
    }


def qwen3(folder: Path, small: bool, device: str) -> None:
    """Qwen3-8B's shape. It is drawn on the device, which is far quicker."""
    shape = {"hidden_size": 4096, "intermediate_size": 12_288, "num_hidden_layers": 36, "vocab_size": 151_936}
    shape |= {"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128, "initializer_range": 0.02}
    llm_checkpoints.qwen3(folder, dtype=torch.bfloat16, device=device, **({} if small else shape))


SMALL = Size(64, 2, 4, 4000)
_XLM_R_LARGE = Size(1024, 24, 16, 250_002)
MODELS = {
    "t5-small": Model(_t5, Size(512, 6, 8, 32_128)),
    "opus-mt": Model(_marian, Size(512, 6, 8, 58_101)),
    "bertscore": Model(_minilm, Size(384, 12, 12, 250_037), "bertscore"),
    "comet": Model(partial(_comet, "da"), _XLM_R_LARGE, "comet"),
    "comet-kiwi": Model(partial(_comet, "kiwi"), _XLM_R_LARGE, "comet-kiwi"),
}
