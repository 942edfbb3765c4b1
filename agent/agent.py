"""The models, the memory and the graph, put together."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any

from lampwright.agent.backbones.catalogue import find_model
from lampwright.agent.backend import Backbones, Backend, Cards, LocalBackend, Notify
from lampwright.agent.context import Context, Models
from lampwright.agent.events import Event, Listener
from lampwright.agent.examiner import Examiner
from lampwright.agent.graph import run_graph, solving_graph
from lampwright.agent.nodes.record import Recorded
from lampwright.agent.resolving import complete
from lampwright.agent.result import Result, dotted
from lampwright.agent.reward_models import find_reward_model
from lampwright.agent.settings import (
    MemorySettings,
    ResolvedSettings,
    RewardSettings,
    SearchSettings,
    Settings,
)
from lampwright.agent.state import Attempt, updated
from lampwright.memory.store import Memory, SentenceEmbedder
from lampwright.tasks.errors import InputError, ProblemError
from lampwright.tasks.problem import Item
from lampwright.tasks.sandbox import Sandbox

_embedder = cache(SentenceEmbedder)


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
        self.notify, self._asked, self._backbones = notify, settings, {} if backbones is None else backbones
        self._own_checker, self._notify_once = settings.checker, cache(notify)
        self.backend = _backend(settings, notify, self._backbones)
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
        return Agent(self._asked, self.notify, backbones=self._backbones, defaults=defaults)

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
        return ResolvedSettings(part(SearchSettings), part(RewardSettings), part(MemorySettings))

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
            "versions": versions,
        }

    def load(self) -> None:
        self.context({})

    def close(self) -> None:
        self.backend.close()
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

    def results(self, items: Sequence[Item], start: int = 0, **options: Any) -> list[Result]:
        return [recorded.result for recorded in self.solve(items, start, **options)]

    def solve(
        self,
        items: Sequence[Item],
        start: int = 0,
        *,
        run: str | None = None,
        listener: Listener | None = None,
        is_retry: bool = False,
        max_tokens: int | None = None,
    ) -> list[Recorded]:
        """One wave. `start` is its place in the stream, and `run` the stream's id."""
        wave, backbone, records = dict(enumerate(items, start)), self.models.backbone, list[Recorded]()
        context = replace(self.context(wave, run), is_watched=listener is not None)
        if max_tokens is not None:
            search = self.resolved.search.model_copy(update={"max_tokens": max_tokens})
            context = replace(context, settings=replace(self.resolved, search=search))

        def receive(problem: str, event: Event) -> None:
            if isinstance(event, Recorded):
                records.append(event)
            elif listener:
                listener(problem, event)

        state = updated(Attempt(item.problem, at, backbone.context, is_retry) for at, item in wave.items())
        try:
            run_graph(solving_graph(), state, context, receive, tracing=self.settings.tracing)
        finally:
            backbone.forget()
        return records


def open_memory(settings: Settings, notify: Notify) -> Memory:
    embedder, is_frozen = _embedder(settings.embedder, settings.device), settings.freeze_memory
    return Memory.open(
        settings.memory, embedder=embedder, read_only=is_frozen, notify=notify, device=settings.device
    )


def _backend(settings: Settings, notify: Notify, backbones: Backbones) -> Backend:
    if settings.host and settings.ray:
        raise InputError("--host and --ray cannot be used together.")
    if settings.host:
        from lampwright.agent.remote.backend import HostBackend

        return HostBackend(settings, notify)
    if settings.ray:
        from lampwright.agent.cluster.backend import RayBackend

        return RayBackend(settings, notify)
    return LocalBackend(notify, backbones)
