"""A server with OpenAI's API. Its key comes from the environment, and is never printed or stored."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

from simgym.core.errors import SimgymError
from simgym.runtime.optional import library

_MOST_QUOTED = 300
_SHORTEST_SECRET = 12
"""Local servers are given keys such as `none`, which any text may contain."""
_LIKE_A_KEY = re.compile(r"(?<![A-Za-z0-9])(?:sk-[\w-]{20,}|(?:hf|gsk)_[A-Za-z0-9]{20,}|AIza[\w-]{30,})")
_URL_SECRET = re.compile(r"(?<=://)[^\s/]+(?=@)|(?<=\?)\w+=[^\s,']+")


def without_secrets(message: str) -> str:
    """For a message that may quote a spec: no URL's password or query, and nothing that looks like a key."""
    message = _URL_SECRET.sub("[hidden]", message) if "://" in message else message
    return _LIKE_A_KEY.sub("[key]", message)


class Remote:
    """`kind` names it in messages, and `option` is what the user calls its `url`.

    The client retries time-outs, broken connections and the statuses 408, 409, 429 and 5xx. It waits as long as
    Retry-After asks, up to two minutes, and otherwise backs off exponentially.
    """

    def __init__(
        self, kind: str, url: str, *, option: str, key_variable: str, extra: str, timeout_s: float, retries: int
    ) -> None:
        self._openai = library("openai", f"The {kind}", extra)
        self._kind, self._key_variable, self._timeout_s = kind, key_variable, timeout_s
        self._key = os.environ.get(key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise SimgymError(f"{key_variable} holds characters that no key has.")
        if not (timeout_s > 0 and retries >= 0):
            raise SimgymError(f"The {kind} needs timeout_s above 0, and retries of 0 or more.")
        self._host = self._checked_host(url, option)
        self.client = self._openai.OpenAI(
            base_url=url, api_key=self._key or "none", timeout=timeout_s, max_retries=retries
        )
        # The client takes these from the environment, where they were meant for OpenAI.
        self.client.organization = self.client.project = None

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Turn the client's errors, which hold the request and its key, into ones that are safe to print."""
        openai = self._openai
        try:
            yield
        except openai.APITimeoutError:
            raise self.fault(f"did not answer within {self._timeout_s:g} s. Raise timeout_s.") from None
        except openai.APIConnectionError as error:
            raise self.fault("cannot be reached, or broke off:", str(error.__cause__ or error)) from None
        except openai.APIStatusError as error:
            hint = f" Check the key in {self._key_variable}." if error.status_code in (401, 403) else ""
            raise self.fault(f"answered with status {error.status_code}.{hint}", error.response.text) from None

    def fault(self, what: str, said: str = "") -> SimgymError:
        # A server may repeat the key that it refuses.
        said = said.replace(self._key, "[key]") if self._key else said
        said = "".join(filter(str.isprintable, " ".join(said.split())))[:_MOST_QUOTED]
        return SimgymError(f"The {self._kind} {self._host} {what} {said}".rstrip())

    def without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text

    def _checked_host(self, url: str, option: str) -> str:
        """No message repeats the URL. One with a secret is refused, because runs record their command line."""
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
        except ValueError:
            usable = False
        if not usable:
            raise SimgymError(f"The {option} of the {self._kind} must be of the form http://localhost:8000/v1.")
        plain = unquote(url)
        keyed = self.without_key(plain) != plain or _LIKE_A_KEY.search(unquote(parts.path))
        if keyed or "@" in parts.netloc or parts.query or parts.fragment:
            raise SimgymError(f"A {option} may hold no key, password or query. Put the key in {self._key_variable}.")
        return f"{parts.scheme}://{parts.netloc}"
