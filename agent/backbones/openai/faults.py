"""What a server's error means: wait, give up on this request, or stop the run."""

import math
import re
import textwrap
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

import openai

from lampwright.agent.backbones.openai.credentials import Credentials
from lampwright.tasks.errors import InputError, LampwrightError

_TOO_LONG = re.compile(r"context[ _](?:length|size|window)|prompt is too long|maximum model length", re.I)
_QUOTA = re.compile(r"insufficient[ _](?:quota|balance|credits)|credit balance is too low", re.I)
_SHORTEST_SECRET = 8


class TransientError(LampwrightError):
    """The same request may work later."""

    def __init__(self, message: str, retry_after: float | None = None, *, is_general: bool = False) -> None:
        super().__init__(message)
        self.retry_after, self.is_general = retry_after, is_general
        """A general fault, such as a rate limit, has nothing to do with the prompt."""


class RefusedError(LampwrightError):
    """The server will not take this request as it is. Others may still work."""


class TooLongError(RefusedError):
    """The prompt does not fit the model's context."""


class BadPromptError(RefusedError):
    """The server keeps failing on this request, or denies it, while it answers others."""


class BadKeyError(LampwrightError):
    pass


class DeniedError(LampwrightError):
    """The key is valid, but not for this."""


class NotFoundError(InputError):
    """The server has no such model, or nothing at that address."""


def interpret(error: openai.APIError, credentials: Credentials) -> LampwrightError:
    """Turns the client's error into our own, with the key kept out of its message."""
    if isinstance(error, openai.APITimeoutError):
        return TransientError("no answer in time")
    if isinstance(error, openai.APIConnectionError):
        return TransientError("no connection")
    details = error.body if isinstance(error.body, dict) else {}
    said = str(details.get("message") or error.message)
    if len(credentials.key) >= _SHORTEST_SECRET:  # A shorter one is a placeholder, such as EMPTY.
        said = said.replace(credentials.key, "[key]")
    said = textwrap.shorten(said, 400)
    labels = f"{details.get('code')} {details.get('type')} {said}"
    # An error in the middle of a stream has no status of its own, but may name one.
    status = error.status_code if isinstance(error, openai.APIStatusError) else details.get("code")
    if status == 402 or _QUOTA.search(labels):
        return LampwrightError(f"The account's quota is spent. The server said: {said}")
    if status == 401:  # Not in the server's words, which often quote a part of the key.
        return BadKeyError(f"The server wants a valid key. {credentials.advice}")
    if status == 403:
        return DeniedError(f"The server denied access: {said}")
    if status == 413 or (status != 429 and _TOO_LONG.search(labels)):
        return TooLongError(f"The prompt does not fit the model's context. The server said: {said}")
    if status in (404, 405, 501):
        return NotFoundError(f"The server has no such model or address; check --model and --base-url: {said}")
    if isinstance(status, int) and 400 <= status < 500 and status not in (408, 409, 429):
        return RefusedError(f"The server refused the request: {said}")
    headers = error.response.headers if isinstance(error, openai.APIStatusError) else {}
    return TransientError(said, _retry_after(headers), is_general=status == 429)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The header holds seconds or a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0, float(value)) if math.isfinite(float(value)) else None
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
