"""Any server with OpenAI's `/audio/speech`, such as one that serves CosyVoice 2."""

import io

from simgym.runtime.optional import library
from simgym.runtime.remote import Remote
from simgym.speech.engines.base import Utterance

# Not OPENAI_API_KEY: a key for one service must not go to another unasked.
KEY_VARIABLE = "SIMGYM_TTS_API_KEY"


class Endpoint:
    """`base_url` ends before `/audio/speech`, as in `http://localhost:8000/v1`. The key is read from `KEY_VARIABLE`."""

    def __init__(
        self, base_url: str, model: str, voice: str = "default", timeout_s: float = 120.0, retries: int = 2
    ) -> None:
        library("soundfile", "The speech engine openai", "speech")
        self._remote = Remote(
            "speech endpoint",
            base_url,
            option="base_url",
            key_variable=KEY_VARIABLE,
            extra="speech",
            timeout_s=timeout_s,
            retries=retries,
        )
        self._model, self._voice = model, voice
        self.signature = f"openai:model={model},voice={voice}"

    def speak(self, text: str, lang: str, speed: float = 1.0) -> Utterance:
        import openai
        import soundfile

        with self._remote.calling():
            content = self._remote.client.audio.speech.create(
                input=text,
                model=self._model,
                voice=self._voice,
                response_format="wav",
                speed=openai.omit if speed == 1 else speed,
            ).content
        try:
            samples, rate = soundfile.read(io.BytesIO(content), dtype="float32", always_2d=True)
        except (soundfile.SoundFileError, ValueError):
            said = content.decode(errors="replace")
            raise self._remote.fault("sent no WAV file.", "" if "\0" in said else said) from None
        return Utterance(samples.mean(axis=1), rate)

    def close(self) -> None:
        self._remote.client.close()
