"""Coqui TTS, for Tacotron 2. Its torchaudio does not load beside our torch, so it runs in a venv of its own."""

import base64
import os
from pathlib import Path

import numpy as np

from simgym.core.errors import SimgymError
from simgym.core.text import CHARACTER_LANGUAGES, SENTENCE_MARKS
from simgym.runtime.children import ANSWERING, Child, WorkerError, python_of
from simgym.runtime.home import home
from simgym.speech.engines.base import Utterance

VENV_VARIABLE = "SIMGYM_COQUI_VENV"
_TACOTRON = {
    "de": "tts_models/de/thorsten/tacotron2-DDC",
    "en": "tts_models/en/ljspeech/tacotron2-DDC",
    "es": "tts_models/es/mai/tacotron2-DDC",
    "fr": "tts_models/fr/mai/tacotron2-DDC",
    "ja": "tts_models/ja/kokoro/tacotron2-DDC",
    "nl": "tts_models/nl/mai/tacotron2-DDC",
    "zh": "tts_models/zh-CN/baker/tacotron2-DDC-GST",
}
_PACKAGES = '"coqui-tts[languages]" torch torchaudio torchcodec six'


class Coqui:
    """`model` is a name of `tts --list_models`, or a checkpoint with `config.json` beside it. Default: the language's
    Tacotron 2. `speaker` and `language` are for models that have several."""

    def __init__(self, model: str = "", speaker: str = "", language: str = "", device: str = "auto") -> None:
        self._venv = Path(os.environ.get(VENV_VARIABLE) or home() / "coqui-venv").expanduser().absolute()
        self._python = python_of(self._venv)
        if not self._python.exists():
            raise SimgymError(
                f"The speech engine coqui is not installed: there is no venv at {self._venv}. Run `python -m venv "
                f"{self._venv}` and {self._install}, or set {VENV_VARIABLE} to a venv that has it."
            )
        self._model = model
        self._options = {"speaker": speaker or None, "language": language or None, "device": device}
        self._child = self._start()
        self._version = self._child.greeting["version"]
        self._name(model)

    @property
    def _install(self) -> str:
        return f"`{self._python} -m pip install {_PACKAGES}`"

    def speak(self, text: str, lang: str, speed: float = 1.0) -> Utterance:
        if speed != 1:
            raise SimgymError(f"The engine coqui speaks at its voice's own pace, not at {speed:g}. Pass --speed 1.")
        if not (model := self._model or _TACOTRON.get(lang)):
            raise SimgymError(f"No Tacotron 2 voice is known for '{lang}'. Name a model, as coqui:model=NAME.")
        if text[-1:] not in SENTENCE_MARKS:  # Without a full stop, Tacotron does not know when to stop.
            text += "。" if lang in CHARACTER_LANGUAGES else "."
        if not self._child.running:
            self._child = self._start()
        self._name(model)
        try:
            answer = self._child.ask({"model": model, "text": text, **self._options})
        except WorkerError as error:
            raise SimgymError(f"Coqui TTS failed with {model}: {error}") from None
        return Utterance(np.frombuffer(base64.b64decode(answer["samples"]), "<f4"), answer["rate"])

    def close(self) -> None:
        """End the worker and free its memory. Speaking again starts another."""
        self._child.stop()

    def _name(self, model: str) -> None:
        named = {"model": model, "speaker": self._options["speaker"], "language": self._options["language"]}
        listed = ",".join(f"{key}={value}" for key, value in named.items() if value)
        self.signature = f"coqui@{self._version}:{listed}".rstrip(":")

    def _start(self) -> Child:
        program = Path(__file__).with_name("coqui_worker.py")
        try:
            return Child("The Coqui worker", [self._python, "-I", ANSWERING, program])
        except WorkerError as error:
            raise SimgymError(f"Coqui TTS does not load in {self._venv} ({error}). Run {self._install}.") from None
