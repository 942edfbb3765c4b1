"""The models, the memory and the graph, put together."""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cache, cached_property, partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, Self

from lampwright.agent import digests
from lampwright.agent.backbones.catalogue import find_model
from lampwright.agent.backbones.loading import Notify
from lampwright.agent.backbones.openai.journal import ReplyJournal
from lampwright.agent.backend import Backbones, Backend, Cards, LocalBackend
from lampwright.agent.caller import Runs
from lampwright.agent.context import Context, Models
from lampwright.agent.defaults import complete
from lampwright.agent.events import Event, Listener
from lampwright.agent.examiner import Examiner
from lampwright.agent.graph import run_graph, solving_graph, stream_graph
from lampwright.agent.nodes.record import Recorded
from lampwright.agent.result import Result, dotted
from lampwright.agent.reward_models import find_reward_model
from lampwright.agent.settings import MemorySettings, ResolvedSettings, RewardSettings, Settings
from lampwright.agent.solvers.settings import SearchSettings
from lampwright.agent.spending import Meter, SpendingSettings
from lampwright.agent.state import Attempt, State, updated
from lampwright.agent.teaching import Teacher
from lampwright.memory.answers import Answer
from lampwright.memory.store import Memory, SentenceEmbedder
from lampwright.tasks.errors import InputError, ProblemError
from lampwright.tasks.given import make_item
from lampwright.tasks.problem import Item
from lampwright.tasks.sandbox import Sandbox

# While one problem is slow, this many later results may be held back, to keep them in order.
_MOST_HELD_BACK = 4096


class Agent:
    """Checks the settings at once. The memory opens, and the weights load, when they are first needed."""

    def __init__(
        self,
        settings: Settings,
        notify: Notify,
        *,
        backbones: Backbones | None = None,
        defaults: dict[str, Any] | None = None,
    ) -> None:
        """`defaults` take the place of the product's own, as they do when an earlier run is continued."""
        self.notify, self._asked, self.backbones = notify, settings, {} if backbones is None else backbones
        self.lock = threading.RLock()
        """Whoever uses the models or the memory holds this, since each works for one thread at a time."""
        self._own_checker, self._notify_once = settings.checker, cache(notify)
        self.backend = _backend(settings, notify, self.backbones)
        settings, self.card = self.backend.find_model(settings.with_defaults(defaults or {}))
        self.given = sorted(dotted(settings.model_dump(exclude_unset=True)).keys() - dotted(defaults or {}))
        """The names of the settings that were not left to their defaults."""
        self.settings = settings = complete(settings, self.card)
        curator = self.card
        if settings.curator_model:
            url = settings.curator_base_url or settings.base_url
            curator = find_model(settings.curator_model, url, settings.device, notify)
        self._cards = Cards(self.card, curator, find_reward_model(settings, self.card, notify))
        self._sandbox = Sandbox(settings.allow_unconfined)
        if settings.mode.uses_memory:  # Refuse a foreign file now, without creating a missing one.
            Memory.open(settings.memory, read_only=True).close()

    def with_defaults(self, defaults: dict[str, Any]) -> "Agent":
        agent = Agent(self._asked, self.notify, backbones=self.backbones, defaults=defaults)
        agent.lock = self.lock  # They may share their weights.
        return agent

    def with_memory(self, path: Path) -> Self:
        """An agent with the same loaded models, and another memory."""
        self.load()
        other = copy(self)
        vars(other).pop("memory", None)
        other.settings = self.settings.model_copy(update={"memory": path})
        return other

    @property
    def is_served(self) -> bool:
        return self.card.base_url is not None

    @property
    def teacher(self) -> Teacher:
        self.settings.refuse_unless_learning()
        return Teacher(self.memory, self.settings, lambda _: self.context({}))

    def adopt(self, result: Result) -> str:
        """The result's uid. If another memory stored it, or none did, this one learns of it now."""
        memory, uid = self.teacher.memory, result.uid or f"{result.run.get('id')}-{result.position}"
        if memory.answer(uid) is None and result.status != "error":
            spec = replace(self.settings.spec, instructions=result.run["settings"].get("instructions", ""))
            problem = make_item(result.position, result.question, None, result.task, spec).problem
            Answer(problem=problem, reply=result.reply, answer=result.answer).save(memory, uid)
        return uid

    @cached_property
    def contents(self) -> dict[str, str]:
        """A digest of each file or folder that a setting names, and of a memory that cannot change."""
        settings, cards = self.settings, self._cards
        is_frozen = settings.freeze_memory and settings.mode.uses_memory
        found = {
            "check": digests.of_checker(settings.check) if settings.check else None,
            "model": digests.of_model(cards.policy),
            "curator_model": digests.of_model(cards.other_curator),
            "reward": digests.of_model(cards.reward),
            "memory": digests.of_memory(self.memory) if is_frozen else None,
        }
        return {name: digest for name, digest in found.items() if digest}

    @cached_property
    def memory(self) -> Memory:
        return open_memory(self.settings, self.notify)

    @cached_property
    def models(self) -> Models:
        return self.backend.load(self.settings, self._cards)

    @cached_property
    def resolved(self) -> ResolvedSettings:
        longest = self.card.reply_length
        if self.card.follows_instructions:
            longest = min(longest, self.models.backbone.context // 2)
        part = self.settings.with_defaults({"max_tokens": longest}).part
        return ResolvedSettings(
            part(SearchSettings), part(RewardSettings), part(MemorySettings), part(SpendingSettings)
        )

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """What a result records of how it was made, with the value that each setting came to."""
        settings = self.settings.record() | {
            "max_tokens": self.resolved.search.max_tokens,
            "context": self.settings.context or self.models.backbone.context,
            "precision": self.models.precision,
        }
        versions = {name: version(name) for name in ("lampwright", "torch", "transformers")}
        return {
            "settings": settings,
            "given": self.given,
            "model_revision": self.card.revision,
            "contents": self.contents,
            "versions": versions,
        }

    def load(self) -> None:
        self.context({})

    def close(self) -> None:
        self.backend.close()
        self.close_memory()

    def close_memory(self) -> None:
        if "memory" in vars(self):
            self.memory.close()

    def refuse_unsolvable(self, item: Item) -> None:
        """For a single problem, or a stream's first: what would be its error is bad input instead."""
        if refusal := Examiner(item, self.settings, self._own_checker).refusal:
            raise InputError(refusal)
        try:
            if not self.card.follows_instructions:
                self.card.own_prompt(item.problem)
        except ProblemError as error:
            raise InputError(str(error)) from None

    def context(self, items: dict[int, Item], run: str | None = None) -> Context:
        """What the graph needs for a wave of items, which are given by their positions in the stream."""
        examiners = {at: Examiner(item, self.settings, self._own_checker) for at, item in items.items()}
        provenance = self.provenance | {"id": run}
        memory = self.memory if self.settings.mode.uses_memory else None
        return Context(
            self.resolved,
            self.card,
            self._cards.curator,
            self.models,
            memory,
            self._sandbox,
            provenance,
            examiners,
            self._notify_once,
        )

    @contextmanager
    def metered(self, meter: Meter, journal: ReplyJournal | None = None) -> Iterator[None]:
        """Inside, a server's requests count against the meter's limits, and its replies are kept."""
        servers: Any = [
            each for each in (self.models.backbone, self.models.curator) if hasattr(each, "account")
        ]
        for server in servers:
            server.account(meter, journal)
        try:
            yield
        finally:
            for server in servers:
                server.account(None, None)

    def results(
        self, items: Sequence[Item] | Mapping[int, Item], start: int = 0, **options: Any
    ) -> list[Result]:
        return [recorded.result for recorded in self.solve(items, start, **options)]

    def solve(
        self,
        items: Sequence[Item] | Mapping[int, Item],
        start: int = 0,
        *,
        run: str | None = None,
        listener: Listener | None = None,
        is_retry: bool = False,
        max_tokens: int | None = None,
        uids: Mapping[int, str] | None = None,
    ) -> list[Recorded]:
        """One wave, which begins at `start` in the stream unless its positions are given. `run` is its id."""
        wave = dict(items if isinstance(items, Mapping) else enumerate(items, start))
        records: dict[int, Recorded] = {}
        with self.lock:
            context = replace(self.context(wave, run), is_watched=listener is not None)
            if max_tokens is not None:
                search = self.resolved.search.model_copy(update={"max_tokens": max_tokens})
                context = replace(context, settings=replace(self.resolved, search=search))
            room, receive = self.models.backbone.context, partial(_receive, records, listener)
            state = updated(
                Attempt(item.problem, at, room, is_retry, (uids or {}).get(at)) for at, item in wave.items()
            )
            try:
                run_graph(solving_graph(), state, context, receive, tracing=self.settings.tracing)
            finally:
                self.models.backbone.forget()
        return list(records.values())

    def solve_each(
        self, items: Iterable[Item], start: int, *, run: str, listener: Listener | None
    ) -> Iterator[Recorded]:
        """On a server, with a memory that does not change: each problem by itself, so that none waits."""
        waiting, done, last = enumerate(items, start), dict[int, Recorded](), time.perf_counter()
        receive, tracing = partial(_receive, done, listener), self.settings.tracing
        with Runs() as runs:
            while True:
                # More than the requests that may be in flight, since a problem also has other things to do.
                room = 8 * self.settings.concurrency - len(runs) if len(done) < _MOST_HELD_BACK else 0
                for position, item in islice(waiting, room):
                    context = replace(self.context({position: item}, run), is_watched=listener is not None)
                    state = updated([Attempt(item.problem, position, self.models.backbone.context)])
                    runs.start(
                        partial(
                            stream_graph, solving_graph(), state, context, receive, State(), tracing=tracing
                        )
                    )
                if not runs:
                    return
                with self.lock:
                    runs.serve()
                while recorded := done.pop(start, None):
                    # Problems overlap, so each is given the time since the last, and the times add up.
                    seconds, last, start = time.perf_counter() - last, time.perf_counter(), start + 1
                    yield replace(
                        recorded, result=recorded.result.model_copy(update={"seconds": round(seconds, 4)})
                    )


def _receive(records: dict[int, Recorded], listener: Listener | None, problem: str, event: Event) -> None:
    if isinstance(event, Recorded):
        records[event.result.position] = event
    elif listener:
        listener(problem, event)


def open_memory(settings: Settings, notify: Notify) -> Memory:
    embedder, is_frozen = SentenceEmbedder.shared(settings.embedder, settings.device), settings.freeze_memory
    return Memory.open(
        settings.memory, embedder=embedder, read_only=is_frozen, notify=notify, device=settings.device
    )


def _backend(settings: Settings, notify: Notify, backbones: Backbones) -> Backend:
    if settings.host and settings.ray:
        raise InputError("--host and --ray cannot be used together.")
    if settings.host:
        from lampwright.agent.executors.host.backend import HostBackend

        return HostBackend(settings, notify)
    if settings.ray:
        from lampwright.agent.executors.ray.backend import RayBackend

        return RayBackend(settings, notify)
    return LocalBackend(notify, backbones)
