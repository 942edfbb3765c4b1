"""A masked diffusion model as a backbone: decode, clamp and inpaint, and judge at one masked slot."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

from lampwright.agent.backbones.base import (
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
from lampwright.agent.backbones.diffusion.checkpoint import Checkpoint
from lampwright.agent.backbones.diffusion.network import KeysAndValues
from lampwright.agent.backbones.diffusion.sampler import Canvas, Row, denoise, left_pad
from lampwright.agent.backbones.diffusion.schedule import Schedule


class DiffusionBackbone:
    inpaints = True

    def __init__(self, model: Checkpoint, schedule: Schedule, batches: ShrinkingBatches) -> None:
        self.model, self.schedule, self._batches = model, schedule, batches
        self.context = model.context
        self.control_tokens = sorted({model.mask, *model.ends, *model.chat.control_tokens})
        self._read: dict[tuple[int, ...], list[KeysAndValues]] = {}

    def count_tokens(self, messages: Conversation) -> int:
        return len(self.model.chat.encode(messages))

    def generate(self, requests: Sequence[Request], watch: Watcher | None = None) -> list[Generation]:
        self.forget()
        rows = [self._row(request) for request in requests]
        errors = [overflow(len(row.prompt), len(row.reply), self.context) for row in rows]
        done = {index: Generation.failed(error) for index, error in enumerate(errors) if error}

        def run(indices: Sequence[int]) -> list[Generation]:
            def show(canvas: Canvas) -> None:
                assert watch is not None
                for position, index in enumerate(indices):
                    watch(index, self._pieces(canvas, position))

            canvas = denoise(self.model, [rows[i] for i in indices], self.schedule, show if watch else None)
            return [self._generation(canvas, position, requests[i]) for position, i in enumerate(indices)]

        waiting = sorted(set(range(len(rows))) - set(done), key=lambda i: (len(rows[i].reply), i))
        for _, same_length in itertools.groupby(waiting, key=lambda i: len(rows[i].reply)):
            indices = list(same_length)
            done |= zip(indices, self._batches.map(run, indices), strict=True)
        return [done[index] for index in range(len(rows))]

    def judge(self, texts: Sequence[str], question: str) -> list[Judgement]:
        """Each text is read once, without any question. A question then attends to that reading."""
        prompts = [self.model.chat.encode_around(f"{text}\n\n", question) for text in texts]
        shared = [tuple(text) for text, _ in prompts]
        self._read = {text: self._read[text] for text in shared if text in self._read}
        fitting = [i for i, (text, own) in enumerate(prompts) if len(text) + len(own) < self.context]
        judged = self._batches.map(lambda some: self._ask([shared[i] for i in some], prompts[0][1]), fitting)
        verdicts = dict(zip(fitting, judged, strict=True))
        return [verdicts.get(index, Judgement(None, Cost())) for index in range(len(texts))]

    def forget(self) -> None:
        self._read = {}

    def logits(self, latents: Tensor) -> Tensor:
        head = self.model.network.head
        logits: Tensor = head(latents.to(head.weight.dtype))
        return logits.float()

    def spell(self, tokens: Sequence[int]) -> str:
        return "".join(map(self.model.chat.piece, tokens))

    def _row(self, request: Request) -> Row:
        given = dict(enumerate(request.after.tokens if request.after else ())) | dict(request.clamps)
        reply = [given.get(position, self.model.mask) for position in range(request.max_tokens)]
        prompt = self.model.chat.encode(request.messages)
        return Row(prompt, reply, request.temperature, request.seed, request.one_step)

    def _generation(self, canvas: Canvas, index: int, request: Request) -> Generation:
        slots, stops = canvas.replies[index].tolist(), (self.model.mask, *self.model.ends)
        tokens = tuple(itertools.takewhile(lambda token: token not in stops, slots))
        row = canvas.rows[index]
        written = row.reply[: len(tokens)].count(self.model.mask)
        stop = slots[len(tokens)] if len(tokens) < len(slots) else None
        return Generation(
            self.model.chat.decode(tokens),
            "length" if stop is None else "step" if stop == self.model.mask else "end",
            Cost(1, int(canvas.passes[index]), len(row.prompt), written),
            tokens=tokens,
            latents=canvas.latents[index, : len(tokens)].clone() if request.latents else None,
        )

    def _pieces(self, canvas: Canvas, index: int) -> list[Piece]:
        slots = zip(canvas.replies[index].tolist(), canvas.confidence[index].tolist(), strict=True)
        return [
            Piece(None) if token == self.model.mask else Piece(self.model.chat.piece(token), confidence)
            for token, confidence in itertools.takewhile(lambda slot: slot[0] not in self.model.ends, slots)
        ]

    @torch.inference_mode()
    def _ask(self, texts: Sequence[tuple[int, ...]], question: list[int]) -> list[Judgement]:
        model = self.model
        unread = [text for text in dict.fromkeys(texts) if text not in self._read]
        for text in unread:
            row, reading = torch.tensor([text], device=model.device), model.network.new_cache(1, len(text))
            model.network(row, cache=reading, origin=len(text), wanted=slice(-1, None))
            self._read[text] = reading
        tokens, visible = left_pad(model, [[*text, *question, model.mask] for text in texts])
        start = tokens.shape[1] - len(question) - 1
        cache = model.network.new_cache(*tokens.shape)
        for index, text in enumerate(texts):
            for kept, read in zip(itertools.chain(*cache), itertools.chain(*self._read[text]), strict=True):
                kept[index, :, start - len(text) : start] = read[0]
        slot = len(question) - model.family.shift
        hidden = model.network(
            tokens[:, start:], visible, cache=cache, start=start, origin=start, wanted=slice(slot, slot + 1)
        )
        true, false = self.logits(hidden[:, 0])[:, model.chat.true_and_false].T
        return [
            Judgement(gap, Cost(1, 1 + (text in unread), len(question) + len(text) * (text in unread)))
            for text, gap in zip(texts, (true - false).tolist(), strict=True)
        ]
