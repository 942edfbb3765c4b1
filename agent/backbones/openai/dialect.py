"""Which parameters this server takes, learned from its refusals."""

import re
from collections.abc import Callable, Mapping
from typing import Any

# Parameters that a request can do without, and what the user should know when it must.
_OPTIONAL = {
    "stream_options": None,
    "stream": None,
    "logprobs": "The server gives no log-probabilities, so confidence has less to go on.",
    "seed": "The server takes no seed, so samples will differ from run to run.",
    "temperature": "The server takes no temperature, so it samples at its own.",
}
_GOES_WITH = {"top_logprobs": "logprobs", "stream_options": "stream"}
_WORDINGS = {"logprobs": r"logprobs?\b|log[ -]?probabilit"}
_FEW_ALTERNATIVES = 5


class Dialect:
    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._cap = "max_tokens"
        self._has_few_alternatives = False
        self._dropped: set[str] = set()
        self._accepted: set[str] = set()

    def translate(self, body: Mapping[str, Any]) -> dict[str, Any]:
        if self._has_few_alternatives and "top_logprobs" in body:
            body = {**body, "top_logprobs": _FEW_ALTERNATIVES}
        return {
            self._cap if name == "max_tokens" else name: value
            for name, value in body.items()
            if not self._dropped & {name, _GOES_WITH.get(name)}
        }

    def adapt(self, sent: Mapping[str, Any], refusal: str) -> bool:
        """Learns from a refusal. Returns True if the request will now be put differently."""
        if "max_tokens" in sent and "max_completion_tokens" in refusal:
            self._cap = "max_completion_tokens"
            return True
        if sent.get("top_logprobs", 0) > _FEW_ALTERNATIVES and re.search(
            r"logprobs?\b.*\d|\d.*logprobs?", refusal
        ):
            self._has_few_alternatives = True
            return True
        for name in _OPTIONAL:
            if name in sent and re.search(_WORDINGS.get(name, rf"\b{name}\b"), refusal, re.IGNORECASE):
                self.drop(name)
                return True
        return False

    def accept(self, sent: Mapping[str, Any]) -> None:
        self._accepted.update(sent)

    def may_be_over_logprobs(self, sent: Mapping[str, Any]) -> bool:
        """Some servers refuse them without saying so. A reply can do without them, which a verdict cannot."""
        return "logprobs" in sent.keys() - self._accepted and "top_logprobs" not in sent

    def drop(self, name: str) -> None:
        if (notice := _OPTIONAL[name]) and name not in self._dropped:
            self._notify(notice)
        self._dropped.add(name)
