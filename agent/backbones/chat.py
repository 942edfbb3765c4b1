"""Turning conversations into tokens, so that a message's text can never act as a control token."""

import re
import uuid
from collections.abc import Sequence
from functools import cached_property

from transformers import PreTrainedTokenizerBase

from lampwright.agent.backbones.base import Conversation, Message
from lampwright.tasks.errors import InputError
from lampwright.tasks.text import well_formed

# Text on either side of these marks is tokenised separately.
_BREAK = uuid.uuid4().hex
_SEAM = uuid.uuid4().hex


class Chat:
    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        if not tokenizer.chat_template:
            raise InputError(
                f"{tokenizer.name_or_path} has no chat template. Use an instruction-tuned model."
            )
        self.tokenizer = tokenizer
        added = {id_: token.content for id_, token in tokenizer.added_tokens_decoder.items()}
        control = {id_: text for id_, text in added.items() if len(text.strip()) > 1}
        self.control_tokens = sorted(control)
        self._control_text = re.compile("|".join(map(re.escape, control.values())) or "(?!)")
        self._pieces: dict[int, str] = {}

    def render(self, messages: Conversation) -> str:
        turns = [{"role": message.role, "content": self._defuse(message.content)} for message in messages]
        text = self.tokenizer.apply_chat_template(
            turns, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        return str(text)

    def encode(self, messages: Conversation) -> list[int]:
        return self._tokens(self.render(messages))

    def encode_around(self, before: str, after: str) -> tuple[list[int], list[int]]:
        """A one-turn prompt in two parts, neither of whose tokens depend on the other's text."""
        first, _, second = self.render((Message("user", before + _SEAM + after),)).partition(_SEAM)
        return self._tokens(first), self._tokens(second)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(tokens), skip_special_tokens=True))

    def piece(self, token: int) -> str:
        """A token as it looks after another, with the space that some tokenizers drop at the start."""
        if token not in self._pieces:
            self._pieces[token] = self.decode([token, token]).removeprefix(self.decode([token]))
        return self._pieces[token]

    @cached_property
    def true_and_false(self) -> list[int]:
        return [self._tokens(word)[0] for word in ("True", "False")]

    def _defuse(self, text: str) -> str:
        return self._control_text.sub(lambda match: match[0][0] + _BREAK + match[0][1:], text)

    def _tokens(self, text: str) -> list[int]:
        parts = well_formed(text).split(_BREAK)
        return [token for part in parts for token in self.tokenizer.encode(part, add_special_tokens=False)]
