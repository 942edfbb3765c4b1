"""Holding a causal model's reply to a JSON form as it is decoded, with llguidance."""

from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache

import torch
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from lampwright.agent.backbones.base import JsonForm
from lampwright.agent.backbones.causal.json_grammar import grammar_of
from lampwright.agent.backbones.causal.model import CausalModel


class Constraint:
    """Follows one reply through its grammar."""

    def __init__(self, matcher: LLMatcher, ends: Collection[int], vocabulary: int) -> None:
        """A model's logits may be padded beyond its tokenizer's `vocabulary`."""
        self._matcher, self._ends, self._vocabulary = matcher, ends, vocabulary

    def masked(self, logits: Tensor) -> Tensor:
        """The logits [vocabulary], with -inf for each token that cannot come next."""
        allowed = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)
        if self._matcher.is_error():  # The grammar has met one of the library's limits.
            return logits
        allowed = torch.nn.functional.pad(allowed, (0, len(logits) - len(allowed)))
        return logits.masked_fill(allowed.to(logits.device) == 0, -torch.inf)

    def take_if_allowed(self, token: int) -> bool:
        if self._matcher.is_error():
            return True
        if token in self._ends:
            return self._matcher.is_accepting()
        return token < self._vocabulary and self._matcher.try_consume_tokens([token]) == 1


class Constrainer:
    """Starts constraints for one model."""

    def __init__(self, model: CausalModel) -> None:
        self._model = model
        self._compiled = lru_cache(maxsize=8)(_matcher_for)

    def start(self, form: JsonForm, given: Sequence[int]) -> Constraint | None:
        """None if the form cannot be compiled, or if the given tokens have left it already, as an edit may.

        Such a reply is written freely. The schema is checked once any reply is whole.
        """
        if (tokenizer := self._tokenizer) is None:
            return None
        matcher = self._compiled(tokenizer, form).deep_copy()
        is_followed = not matcher.is_error() and matcher.try_consume_tokens(list(given)) == len(given)
        return Constraint(matcher, self._model.ends, tokenizer.vocab_size) if is_followed else None

    @cached_property
    def _tokenizer(self) -> LLTokenizer | None:
        """llguidance reads only the tokenizers that are backed by the `tokenizers` library."""
        if not isinstance(tokenizer := self._model.chat.tokenizer, PreTrainedTokenizerFast):
            return None
        return from_tokenizer(tokenizer, eos_token=sorted(self._model.ends))


def _matcher_for(tokenizer: LLTokenizer, form: JsonForm) -> LLMatcher:
    return LLMatcher(tokenizer, grammar_of(form), log_level=0)
