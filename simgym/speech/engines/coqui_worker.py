"""Holds a Coqui voice, in Coqui's venv, for `simgym/runtime/answering.py`."""

import base64
import struct
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any


def start() -> tuple[dict[str, Any], Callable[[dict[str, Any]], dict[str, Any]]]:
    import TTS.api

    return {"version": getattr(TTS, "__version__", "unknown")}, lambda request: speak(**request)


@lru_cache(maxsize=1)
def load(model: str, device: str) -> Any:
    from TTS.api import TTS

    if Path(model).is_file():
        voice = TTS(model_path=model, config_path=str(Path(model).with_name("config.json")), progress_bar=False)
    else:
        voice = TTS(model_name=model, progress_bar=False)
    if device == "auto":
        import torch

        device = "cuda" if torch.cuda.is_available() else "cpu"
    return voice.to(device)


def speak(model: str, text: str, speaker: str | None, language: str | None, device: str) -> dict[str, Any]:
    voice = load(model, device)
    samples = voice.tts(text=text, speaker=speaker, language=language)
    packed = struct.pack(f"<{len(samples)}f", *samples)
    return {"samples": base64.b64encode(packed).decode(), "rate": int(voice.synthesizer.output_sample_rate)}
