"""Loading a causal language model, with or without a LoRA adapter."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig

from simgym.core.errors import SimgymError
from simgym.llm.decoder import Decoder
from simgym.runtime.devices import is_cuda_with_bf16, resolve_device, scorer_precision
from simgym.runtime.models import load_weights, loading, model_id
from simgym.runtime.optional import library

Precision = Literal["auto", "fp32", "bf16", "nf4"]


class Weights(NamedTuple):
    model: Any
    tokenizer: Any
    name: str
    """With its revision."""
    precision: str
    """As a signature gives it."""


def load_llm(name: str, precision: Precision = "auto", device: str = "auto") -> Weights:
    """`auto` is bf16 on a CUDA device that has it, and else fp32. `nf4` is QLoRA's 4 bits."""
    device = resolve_device(device)
    on_cuda = device.startswith("cuda")
    if precision == "auto":
        precision = "bf16" if is_cuda_with_bf16(device) else "fp32"
    arguments: dict[str, Any] = {"dtype": torch.float32 if precision == "fp32" else torch.bfloat16}
    if precision == "nf4":
        if not on_cuda:
            raise SimgymError("precision=nf4 (QLoRA) needs a CUDA device. Elsewhere, use bf16 or fp32.")
        library("bitsandbytes", "precision=nf4", "qlora")
        arguments["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True,
            bnb_4bit_quant_type="nf4",
            bnb_4bit_use_double_quant=True,
            bnb_4bit_compute_dtype=torch.bfloat16,
        )
    if on_cuda:
        library("accelerate", "A language model on a GPU", "llm")
        arguments["device_map"] = {"": device}
    if Path(name, "adapter_config.json").exists():
        raise SimgymError(f"{name} holds an adapter, not a whole model. Pass it as --policy.")
    with loading(name, "language model", "Pass --model with the hub name or the folder of a causal language model."):
        if Path(name).is_dir() and not Path(name, "config.json").is_file():
            raise FileNotFoundError("it has no config.json")
        tokenizer = AutoTokenizer.from_pretrained(name)
        model = load_weights(AutoModelForCausalLM, name, **arguments)
        model = model if on_cuda else model.to(device)
        Decoder(model, 1).check()
        return Weights(model, tokenizer, model_id(name), scorer_precision(precision, device))


def with_adapter(model: Any, folder: Path, *, trainable: bool = False) -> Any:
    """The model under the adapter in `folder`. Where it will not be trained or is not in 4 bits, they are merged."""
    peft = library("peft", "A trained LLM policy", "llm")
    with loading(str(folder), "adapter", "Train it again, or restore its files."):
        # Else PEFT would look for a pickle, or on the hub.
        if not (folder / "adapter_model.safetensors").is_file():
            raise FileNotFoundError("it has no adapter_model.safetensors")
        config = peft.LoraConfig.from_pretrained(str(folder))
        try:
            # By default, PEFT only warns, and leaves the layers that the file lacks untrained.
            adapted = peft.PeftModel.from_pretrained(
                model, str(folder), config=config, is_trainable=trainable, strict_adapter_check="error"
            )
        except RuntimeError as error:
            if "state_dict" not in str(error):
                raise
            raise ValueError("its weights do not fit its adapter_config.json and the model") from error
    if trainable:
        return adapted
    # Merging into bf16 would round small updates away.
    return adapted.merge_and_unload().eval() if model.dtype == torch.float32 else adapted.get_base_model().eval()
