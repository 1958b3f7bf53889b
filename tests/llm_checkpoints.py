"""A tiny Qwen3 with random weights, and a tokenizer made from the bundled sample."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast, Qwen3Config, Qwen3ForCausalLM

from simgym.data import load_corpus

# Like Qwen3's, it closes an empty thought before the last reply only, and only if thinking is off.
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n"
    "{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}{% endif %}"
)
TINY = {
    **{"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2},
    **{"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8, "initializer_range": 0.2},
}


def qwen3_tokenizer(size=1500):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=special,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    sentences = load_corpus("sample:train", lang="de")
    tokenizer.train_from_iterator([f" {one.source} {one.reference} | ||" for one in sentences], trainer)
    tokenizer.add_tokens(["<think>", "</think>"])
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|im_end|>", pad_token="<|endoftext|>", chat_template=TEMPLATE
    )


def qwen3(folder, seed=0, dtype=torch.float32, device="cpu", **shape):
    """As in the real one, the output layer has more rows than the tokenizer has tokens."""
    tokenizer = qwen3_tokenizer()
    shape = TINY | {"vocab_size": len(tokenizer) + 10, "eos_token_id": tokenizer.eos_token_id} | shape
    torch.manual_seed(seed)
    with torch.device(device):
        Qwen3ForCausalLM._from_config(Qwen3Config(**shape), dtype=dtype).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
