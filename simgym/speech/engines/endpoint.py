"""Any server with OpenAI's `/audio/speech`, such as one that serves CosyVoice 2."""

import io
import os
from urllib.parse import urlsplit

from simgym.core.errors import SimgymError
from simgym.runtime.optional import library
from simgym.speech.engines.base import Utterance

# Not OPENAI_API_KEY: a key for one service must not go to another unasked.
KEY_VARIABLE = "SIMGYM_TTS_API_KEY"
_MOST_QUOTED = 300


class Endpoint:
    """`base_url` ends before `/audio/speech`, as in `http://localhost:8000/v1`. The key is read from `KEY_VARIABLE`."""

    def __init__(
        self, base_url: str, model: str, voice: str = "default", timeout_s: float = 120.0, retries: int = 2
    ) -> None:
        library("soundfile", "The speech engine openai")
        openai = library("openai", "The speech engine openai")
        _check_url(base_url)
        if not (timeout_s > 0 and retries >= 0):
            raise SimgymError("The speech engine openai needs timeout_s above 0, and retries of 0 or more.")
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise SimgymError(f"{KEY_VARIABLE} holds characters that no key has.")
        self._url, self._model, self._voice, self._timeout_s = base_url, model, voice, timeout_s
        self._client = openai.OpenAI(
            base_url=base_url, api_key=self._key or "none", timeout=timeout_s, max_retries=retries
        )
        # The client takes these from the environment, where they were meant for OpenAI.
        self._client.organization = self._client.project = None
        self.signature = f"openai:model={model},voice={voice}"

    def speak(self, text: str, lang: str, speed: float = 1.0) -> Utterance:
        import openai
        import soundfile

        try:
            content = self._client.audio.speech.create(
                input=text,
                model=self._model,
                voice=self._voice,
                response_format="wav",
                speed=openai.omit if speed == 1 else speed,
            ).content
        except openai.APITimeoutError:
            raise self._fault(f"did not answer within {self._timeout_s:g} s. Raise timeout_s.") from None
        except openai.APIConnectionError as error:
            raise self._fault("cannot be reached, or broke off:", str(error.__cause__ or error)) from None
        except openai.APIStatusError as error:
            hint = f" Check the key in {KEY_VARIABLE}." if error.status_code in (401, 403) else ""
            raise self._fault(f"answered with status {error.status_code}.{hint}", error.response.text) from None
        try:
            samples, rate = soundfile.read(io.BytesIO(content), dtype="float32", always_2d=True)
        except (soundfile.SoundFileError, ValueError):
            said = content.decode(errors="replace")
            raise self._fault("sent no WAV file.", "" if "\0" in said else said) from None
        return Utterance(samples.mean(axis=1), rate)

    def close(self) -> None:
        self._client.close()

    def _fault(self, what: str, said: str = "") -> SimgymError:
        # A server may repeat the key that it refuses.
        said = said.replace(self._key, "[key]") if self._key else said
        said = "".join(filter(str.isprintable, " ".join(said.split())))[:_MOST_QUOTED]
        return SimgymError(f"The speech endpoint {self._url} {what} {said}".rstrip())


def _check_url(url: str) -> None:
    """No message repeats the URL, which may hold a key."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable:
        raise SimgymError("The base_url of the speech engine openai must be of the form http://localhost:8000/v1.")
    if "@" in parts.netloc or parts.query:
        raise SimgymError(f"A base_url may hold no password and no query. Put the key in {KEY_VARIABLE}.")
