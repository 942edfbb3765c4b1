"""A local causal model as a backbone."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor

from lampwright.agent.backbones.base import (
    STEP_SEPARATOR,
    Conversation,
    Cost,
    Generation,
    Judgement,
    Piece,
    Request,
    Watcher,
    overflow,
)
from lampwright.agent.backbones.batching import ShrinkingBatches
from lampwright.agent.backbones.causal.engine import Engine, Row
from lampwright.agent.backbones.causal.gradients import soft_pass
from lampwright.agent.backbones.causal.model import CausalModel
from lampwright.agent.backbones.choices import HeldReply, Holder
from lampwright.agent.backbones.sampling import draw, temper
from lampwright.rewards.soft import SoftReply
from lampwright.tasks.errors import ProblemError


@dataclass
class _Reply:
    index: int
    request: Request
    start: int
    """Where the reply begins in its row."""
    given: int
    """How many of its tokens the request supplied."""
    rng: random.Random
    held: HeldReply | None
    """If the request has choices, this picks the tokens, and keeps the latents and the ending."""
    latents: list[Tensor] = field(default_factory=list)
    ending: Literal["end", "length", "step"] = "length"


class CausalBackbone:
    inpaints = False

    def __init__(self, model: CausalModel, batches: ShrinkingBatches) -> None:
        self.model, self._engine = model, Engine(model, batches)
        self.context = model.context
        self.control_tokens = sorted({*model.ends, *model.chat.control_tokens})
        self.holder = Holder(model.chat, model.ends, self.control_tokens)

    def count_tokens(self, messages: Conversation) -> int:
        return len(self.model.chat.encode(messages))

    def generate(self, requests: Sequence[Request], watch: Watcher | None = None) -> list[Generation]:
        done: dict[int, Generation] = {}
        replies: dict[Row, _Reply] = {}
        for index, request in enumerate(requests):
            try:
                row, reply = self._start(index, request)
                replies[row] = reply
            except ProblemError as error:
                done[index] = Generation.failed(str(error))

        for rows, hidden in self._engine.run([row for row in replies if not row.done]):
            logits = self._sampling_logits(hidden)
            tokens = self._next_tokens(logits, [replies[row] for row in rows])
            for row, token, scores, latent in zip(rows, tokens, logits, hidden, strict=True):
                reply = replies[row]
                if reply.held:
                    reply.held.choose(scores, latent)
                    row.tokens[reply.start :], row.done = reply.held.tokens, reply.held.ended
                else:
                    self._extend(row, reply, token, latent)
                if watch:
                    watch(reply.index, [Piece(self.model.chat.decode(row.tokens[reply.start :]))])
        done |= {reply.index: self._generation(row, reply) for row, reply in replies.items()}
        return [done[index] for index in range(len(requests))]

    def judge(self, texts: Sequence[str], question: str) -> list[Judgement]:
        prompts = [self.model.chat.encode_around(f"{text}\n\n", question) for text in texts]
        rows = [Row(text + own, reusable=len(text)) for text, own in prompts]
        gaps: dict[Row, float] = {}
        for ready, hidden in self._engine.run([row for row in rows if len(row.tokens) <= self.context]):
            true, false = self._sampling_logits(hidden)[:, self.model.chat.true_and_false].T
            gaps |= zip(ready, (true - false).tolist(), strict=True)
            for row in ready:
                row.done = True
        return [
            Judgement(gaps[row], Cost(1, row.passes, len(row.tokens)))
            if row in gaps
            else Judgement(None, Cost())
            for row in rows
        ]

    def forget(self) -> None:
        self._engine.forget()

    def logits(self, latents: Tensor) -> Tensor:
        return self.model.float_logits(latents)

    def spell(self, tokens: Sequence[int]) -> str:
        return "".join(map(self.model.chat.piece, tokens))

    def soft_likelihood(self, messages: Conversation, reply: SoftReply) -> Tensor:
        hidden = soft_pass(self._engine, self.model.chat.encode(messages), reply)[:-1]
        return (self.logits(hidden).log_softmax(-1).gather(1, reply.choices) * reply.weights).sum()

    def soft_gap(self, text: str, question: str, reply: SoftReply) -> Tensor:
        before, after = self.model.chat.encode_around(text, f"\n\n{question}")
        true, false = self.logits(soft_pass(self._engine, before, reply, after)[-1])[
            self.model.chat.true_and_false
        ]
        gap: Tensor = true - false
        return gap

    @torch.inference_mode()
    def _sampling_logits(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.model.head(hidden)
        return logits.float()

    def _start(self, index: int, request: Request) -> tuple[Row, _Reply]:
        prompt = self.model.chat.encode(request.messages)
        held = self.holder.start(request) if request.choices else None
        if error := overflow(len(prompt), held.most_tokens if held else request.max_tokens, self.context):
            raise ProblemError(error)
        if held:
            given = held.tokens
        else:
            given = [*request.after.tokens] if request.after else []
            given += [request.clamps[position] for position in range(len(given), len(request.clamps))]
        row = Row(prompt + given, done=held.ended if held else len(given) >= request.max_tokens)
        return row, _Reply(index, request, len(prompt), len(given), random.Random(request.seed), held)

    def _next_tokens(self, logits: Tensor, replies: Sequence[_Reply]) -> list[int]:
        tokens = logits.argmax(-1)
        if any(reply.request.temperature for reply in replies):
            temperatures = logits.new_tensor([reply.request.temperature for reply in replies])
            drawn = draw(temper(logits, temperatures), logits.new_tensor([r.rng.random() for r in replies]))
            tokens = torch.where(temperatures > 0, drawn, tokens)
        return tokens.tolist()

    def _extend(self, row: Row, reply: _Reply, token: int, latent: Tensor) -> None:
        if token in self.model.ends:
            reply.ending, row.done = "end", True
            return
        row.tokens.append(token)
        if reply.request.latents:
            reply.latents.append(latent)
        if len(row.tokens) - reply.start == reply.request.max_tokens:
            row.done = True
        elif reply.request.one_step:
            step = self.model.chat.decode(row.tokens[reply.start + reply.given :])
            if STEP_SEPARATOR in step.lstrip():
                reply.ending, row.done = "step", True

    def _generation(self, row: Row, reply: _Reply) -> Generation:
        if reply.held:
            return reply.held.generation(row.passes, reply.start)
        tokens = tuple(row.tokens[reply.start :])
        latents = None
        if reply.latents:
            latents = torch.nn.functional.pad(torch.stack(reply.latents).float(), (0, 0, reply.given, 0))
        cost = Cost(1, row.passes, reply.start, len(tokens) - reply.given)
        return Generation(self.model.chat.decode(tokens), reply.ending, cost, tokens=tokens, latents=latents)
