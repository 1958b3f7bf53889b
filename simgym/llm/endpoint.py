"""The remote backend: any server with OpenAI's `/chat/completions`, such as vLLM, llama.cpp or `transformers serve`."""

import hashlib
import json
import logging
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from simgym.core.errors import SimgymError
from simgym.llm.dialogue import Ask
from simgym.llm.thoughts import without_thoughts
from simgym.runtime.cache import open_cache
from simgym.runtime.remote import Remote

# Not OPENAI_API_KEY: a key for one service must not go to another unasked.
KEY_VARIABLE = "SIMGYM_LLM_API_KEY"
URL_VARIABLE = "SIMGYM_LLM_URL"
_TEMPLATE_FIELD = "chat_template_kwargs"
_DIALOGUES_A_CONNECTION = 4
_NO_REPLY = "..."
"""Stands for an empty reply in later requests, since some servers refuse an empty message."""

_log = logging.getLogger("simgym")


class Endpoint:
    """`url` ends before `/chat/completions`, as in `http://localhost:8000/v1`. The key is read from `KEY_VARIABLE`.

    A reply may be `spare_tokens` longer than its text, for the action's name or for a model that must think.
    """

    def __init__(
        self,
        model: str,
        url: str = "",
        timeout_s: float = 120.0,
        retries: int = 5,
        concurrency: PositiveInt = 8,
        temperature: NonNegativeFloat | Literal["default"] = 0.0,
        thinking: Literal["off", "default"] = "off",
        spare_tokens: NonNegativeInt = 32,
        cache: bool = True,
    ) -> None:
        if not (url := url or os.environ.get(URL_VARIABLE, "").strip()):
            raise SimgymError(f"The backend 'endpoint' needs the option url=http://HOST:PORT/v1, or {URL_VARIABLE}.")
        self._remote = Remote(
            "LLM endpoint",
            url,
            option="url",
            key_variable=KEY_VARIABLE,
            extra="llm",
            timeout_s=timeout_s,
            retries=retries,
        )
        if self._remote.without_key(model) != model:
            raise SimgymError(f"The endpoint's model must be a name. The key belongs in {KEY_VARIABLE} only.")
        self._model, self._temperature, self._spare_tokens = model, temperature, spare_tokens
        self._retries, self._concurrency = retries, concurrency
        self._stops_thinking, self._limit_field = thinking == "off", "max_tokens"
        self._warned: set[str] = set()
        self._lock = threading.Lock()
        self._cache = open_cache() if cache else None
        self.batch_size = _DIALOGUES_A_CONNECTION * concurrency
        self.signature = (
            f"endpoint:model={model},temperature={temperature},thinking={thinking},spare_tokens={spare_tokens}"
        )
        # Two servers may give one name to different models.
        self._namespace = f"{self.signature} at {hashlib.sha256(url.rstrip('/').encode()).hexdigest()[:12]}"

    def reply(self, asks: Sequence[Ask]) -> list[str]:
        """After a failure no dialogue has changed, and the replies that did arrive are in the cache."""
        requests = [json.dumps([messages(ask), ask.max_tokens + self._spare_tokens]) for ask in asks]
        found = self._cache.read(self._namespace, requests) if self._cache else {}
        found |= self._fetch_all([request for request in dict.fromkeys(requests) if request not in found])
        for ask, request in zip(asks, requests, strict=True):
            ask.dialogue.turns.append((ask.cue, found[request]))
        return [found[request] for request in requests]

    def _fetch_all(self, requests: list[str]) -> dict[str, str]:
        given_up = threading.Event()

        def fetch(request: str) -> str:
            try:
                return "" if given_up.is_set() else self._fetch(request)
            except BaseException:
                given_up.set()
                raise

        # Leaving the pool waits for the requests under way, whose replies are paid for.
        with ThreadPoolExecutor(self._concurrency) as pool:
            try:
                return dict(zip(requests, pool.map(fetch, requests), strict=True))
            finally:
                given_up.set()

    def _fetch(self, request: str) -> str:
        for _ in range(self._retries + 1):
            with self._remote.calling():
                body = self._post(*json.loads(request))
            if (completion := _completion(body)) is not None:
                break
        else:
            raise self._remote.fault("sent no chat completion.", body)
        text, cut_off = self._remote.without_key(without_thoughts(completion[0]).strip()), completion[1]
        if not text and cut_off:
            self._warn("The endpoint's model ran out of tokens before it answered. If it thinks, raise spare_tokens.")
        if text and self._cache:
            self._cache.write(self._namespace, {request: text})
        return text

    def _post(self, said: list[dict[str, str]], most_tokens: int) -> str:
        """Servers differ in two fields, and say so when they refuse one."""
        import openai

        while True:
            fields: dict[str, Any] = {self._limit_field: most_tokens}
            if self._temperature != "default":
                fields["temperature"] = self._temperature
            if self._stops_thinking:
                fields[_TEMPLATE_FIELD] = {"enable_thinking": False}
            try:
                create = self._remote.client.chat.completions.with_raw_response.create
                return create(model=self._model, messages=said, extra_body=fields).text
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                complaint = error.response.text
                if _TEMPLATE_FIELD in fields and _TEMPLATE_FIELD in complaint:
                    self._stops_thinking = False
                    self._warn("The endpoint has no switch for thinking, so its model keeps its default.")
                elif "max_tokens" in fields and "max_completion_tokens" in complaint:
                    self._limit_field = "max_completion_tokens"
                elif "temperature" in fields and "temperature" in complaint:
                    raise self._remote.fault("refuses the temperature. Pass temperature=default.", complaint) from None
                else:
                    raise

    def _warn(self, message: str) -> None:
        with self._lock:
            if message not in self._warned:
                self._warned.add(message)
                _log.warning("simgym: warning: %s", message)


def messages(ask: Ask) -> list[dict[str, str]]:
    """An ask in the form of `/chat/completions`."""
    dialogue = ask.dialogue
    if not dialogue.chat or ask.opening:
        raise SimgymError("An endpoint can only chat. To continue running text, choose a local model.")
    said = [("system", dialogue.instructions)] if dialogue.instructions else []
    for cue, reply in dialogue.turns:
        said += [("user", cue), ("assistant", reply or _NO_REPLY)]
    return [{"role": role, "content": content} for role, content in [*said, ("user", ask.cue)]]


def _completion(body: str) -> tuple[str, bool] | None:
    """The text, and whether it met the limit on tokens. None if the body is no completion."""
    try:
        choice = json.loads(body)["choices"][0]
        content = choice["message"].get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        # JSON can spell half of a character, which no file can hold.
        return content.encode(errors="ignore").decode(), choice.get("finish_reason") == "length"
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
