"""A masked diffusion model as a backbone: decode, clamp and inpaint, and judge at one masked slot."""

import itertools
from collections.abc import Callable, Sequence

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
from lampwright.agent.backbones.choices import Holder
from lampwright.agent.backbones.diffusion.checkpoint import Checkpoint
from lampwright.agent.backbones.diffusion.held import denoise_held, slots_of
from lampwright.agent.backbones.diffusion.network import KeysAndValues
from lampwright.agent.backbones.diffusion.sampler import Canvas, Row, denoise, left_pad
from lampwright.agent.backbones.diffusion.schedule import Schedule
from lampwright.tasks.errors import ProblemError


class DiffusionBackbone:
    inpaints = True

    def __init__(self, model: Checkpoint, schedule: Schedule, batches: ShrinkingBatches) -> None:
        self.model, self.schedule, self._batches = model, schedule, batches
        self.context = model.context
        self.control_tokens = sorted({model.mask, *model.ends, *model.chat.control_tokens})
        self.holder = Holder(model.chat, model.ends, self.control_tokens)
        self._read: dict[tuple[int, ...], list[KeysAndValues]] = {}

    def count_tokens(self, messages: Conversation) -> int:
        return len(self.model.chat.encode(messages))

    def generate(self, requests: Sequence[Request], watch: Watcher | None = None) -> list[Generation]:
        self.forget()
        rows: dict[int, Row] = {}
        done: dict[int, Generation] = {}
        for index, request in enumerate(requests):
            try:
                rows[index] = self._row(request)
            except ProblemError as error:
                done[index] = Generation.failed(str(error))

        def run(indices: Sequence[int]) -> list[Generation]:
            def show(canvas: Canvas) -> None:
                assert watch is not None
                for position, index in enumerate(indices):
                    watch(index, self._pieces(canvas, position))

            return self._decode(
                [requests[i] for i in indices], [rows[i] for i in indices], show if watch else None
            )

        def batch_key(index: int) -> tuple[int, bool]:
            return len(rows[index].reply), requests[index].choices is not None

        for _, alike in itertools.groupby(sorted(rows, key=batch_key), key=batch_key):
            indices = list(alike)
            done |= zip(indices, self._batches.map(run, indices), strict=True)
        return [done[index] for index in range(len(requests))]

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
        if request.choices:
            reply = slots_of(self.model, self.holder.start(request))
        else:
            given = dict(enumerate(request.after.tokens if request.after else ())) | dict(request.clamps)
            reply = [given.get(position, self.model.mask) for position in range(request.max_tokens)]
        prompt = self.model.chat.encode(request.messages)
        if error := overflow(len(prompt), len(reply), self.context):
            raise ProblemError(error)
        return Row(prompt, reply, request.temperature, request.seed, request.one_step)

    def _decode(
        self, requests: Sequence[Request], rows: Sequence[Row], show: Callable[[Canvas], None] | None
    ) -> list[Generation]:
        """One batch, whose replies have one length and are either all held or all free."""
        if not requests[0].choices:
            canvas = denoise(self.model, rows, self.schedule, show)
            return [self._generation(canvas, index, request) for index, request in enumerate(requests)]
        replies = [self.holder.start(request) for request in requests]
        passes = denoise_held(self.model, rows, replies, self.schedule, show).passes.tolist()
        return [
            reply.generation(passes[index], len(rows[index].prompt)) for index, reply in enumerate(replies)
        ]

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
