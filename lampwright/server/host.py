"""The loaded model and the host's own agent, and each kind of work that the scheduler runs on them."""

import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from lampwright.agent.agent import Agent
from lampwright.agent.backbones.base import Judgement, Piece, Request, Watcher
from lampwright.agent.backbones.diffusion.schedule import resolve_schedule
from lampwright.agent.defaults import solver_of
from lampwright.agent.events import Decoding, Event
from lampwright.agent.executors.host.wire import Greeting
from lampwright.agent.nodes.record import Recorded
from lampwright.agent.settings import Settings
from lampwright.agent.solvers.search import Plan, Search
from lampwright.agent.teaching import Feedback
from lampwright.memory.answers import UnknownResultError
from lampwright.memory.records import Entry, Kind, Match
from lampwright.rewards.generation import Generation
from lampwright.server.memories import Memories
from lampwright.server.scheduler import Job, Scheduler, stop_if_abandoned
from lampwright.tasks.errors import InputError
from lampwright.tasks.problem import Item

T = TypeVar("T")


class Host:
    def __init__(self, settings: Settings, notify: Callable[[str], None]) -> None:
        if settings.host or settings.ray:
            raise InputError("A host runs its own model, so it takes neither --host nor --ray.")
        if settings.uses_key:
            raise InputError("Requests have no answer key, which --reward oracle and --learn-from-key need.")
        self.agent = Agent(settings, notify)
        self.agent.load()
        self.backbone, card = self.agent.models.backbone, self.agent.card
        self.longest_reply = self.agent.resolved.search.max_tokens
        self.greeting = Greeting(
            model=card.name,
            kind=card.kind,
            revision=card.revision,
            config=dict(card.config),
            precision=self.agent.models.precision,
            context=self.backbone.context,
            has_gradients=solver_of(self.agent.settings).needs == "gradients",
            thinking=settings.thinking,
        )
        self.solved = 0
        self._memories = Memories(self.agent)
        self._is_stale = False
        self.scheduler = Scheduler()

    def close(self) -> None:
        self.scheduler.close()
        self._memories.close()
        self.agent.close()

    def begin_wave(self) -> None:
        """Has the model drop its cache before it next runs, as it does between local waves."""
        self._is_stale = True

    async def generate(
        self, requests: Sequence[Request], diffusion: Mapping[str, Any], watch: Watcher | None
    ) -> list[Generation]:
        sampler = json.dumps(diffusion, sort_keys=True)
        return await self.scheduler.batched(self._generate, Job(requests, watch), sampler)

    async def judge(self, texts: Sequence[str], question: str) -> list[Judgement]:
        return await self.scheduler.batched(self._judge, Job(texts), question)

    async def adapt(self, search: Search, budget: int) -> Plan:
        return await self.scheduler.batched(self._adapt, Job(search), budget, most=1)

    async def solve(
        self,
        item: Item,
        uid: str,
        max_tokens: int,
        memory: str | None,
        listen: Callable[[Event], None] | None,
    ) -> Recorded:
        """Runs the whole solver, in a wave with the other waiting questions for the same memory."""
        job, size = Job((item, uid), listen), self.agent.settings.batch_size
        return await self.scheduler.batched(self._solve, job, (max_tokens, memory), most=size)

    async def feedback(
        self, memory: str | None, uid: str, right: bool | None, answer: object, comment: str | None
    ) -> Feedback:
        def teach() -> Feedback:
            if not self._memories.exists(memory):
                raise UnknownResultError(f"There is no memory named {memory}.")
            self._prepare(self.agent.settings.diffusion)
            return self._memories.agent(memory).teacher.feedback(uid, right, answer, comment)

        return await self._alone(teach)

    async def search(
        self, memory: str | None, text: str, limit: int, kinds: list[Kind] | None
    ) -> list[Match[Entry]]:
        def search() -> list[Match[Entry]]:
            is_there = self._memories.exists(memory) and self.agent.settings.mode.uses_memory
            return self._memories.agent(memory).memory.search(text, limit, kinds) if is_there else []

        return await self._alone(search)

    async def _alone(self, work: Callable[[], T]) -> T:
        outcome: T = await self.scheduler.batched(_call_each, Job(work), None, most=1)
        return outcome

    def _generate(self, jobs: Sequence[Job[Sequence[Request]]], sampler: str) -> list[list[Generation]]:
        owners = [(job.listener, index) for job in jobs for index in range(len(job.given))]

        def watch(row: int, pieces: Sequence[Piece]) -> None:
            stop_if_abandoned(jobs)
            watcher, index = owners[row]
            if watcher:
                watcher(index, pieces)

        self._prepare(json.loads(sampler))
        generations = self.backbone.generate([each for job in jobs for each in job.given], watch)
        return _split(generations, jobs)

    def _judge(self, jobs: Sequence[Job[Sequence[str]]], question: str) -> list[list[Judgement]]:
        self._prepare({})
        return _split(self.backbone.judge([text for job in jobs for text in job.given], question), jobs)

    def _adapt(self, jobs: Sequence[Job[Search]], budget: int) -> list[Plan]:
        return [job.given.adapt(budget) for job in jobs]

    def _solve(self, jobs: Sequence[Job[tuple[Item, str]]], shared: tuple[int, str | None]) -> list[Recorded]:
        max_tokens, agent = shared[0], self._memories.agent(shared[1])
        asked = {str(number): job for number, job in enumerate(jobs, self.solved + 1)}

        def listen(problem: str, event: Event) -> None:
            if isinstance(event, Decoding):
                stop_if_abandoned(jobs)
            elif listener := asked[problem].listener:
                listener(event)

        self._prepare(self.agent.settings.diffusion)
        items = [Item(replace(job.given[0].problem, id=number)) for number, job in asked.items()]
        uids = {position: job.given[1] for position, job in enumerate(jobs, self.solved)}
        records = agent.solve(items, self.solved, listener=listen, max_tokens=max_tokens, uids=uids)
        self.solved += len(items)
        return records

    def _prepare(self, diffusion: Mapping[str, Any]) -> None:
        if self._is_stale:
            self._is_stale = False
            self.backbone.forget()
        if hasattr(self.backbone, "schedule"):
            self.backbone.schedule = resolve_schedule(self.agent.card, diffusion)


def _call_each(jobs: Sequence[Job[Callable[[], T]]], _: None) -> list[T]:
    return [job.given() for job in jobs]


def _split(rows: Sequence[T], jobs: Sequence[Job[Sequence[Any]]]) -> list[list[T]]:
    """Gives each job as many of the batch's rows as it put in."""
    remaining = iter(rows)
    return [list(itertools.islice(remaining, len(job.given))) for job in jobs]
