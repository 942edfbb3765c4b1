"""The models, the memory and the graph, put together."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from importlib.metadata import version
from typing import Any

from lampwright.agent.backbones.base import Backbone
from lampwright.agent.backbones.catalogue import ModelCard, find_model
from lampwright.agent.backbones.loading import LOADING_SETTINGS, load_backbone
from lampwright.agent.events import Listener
from lampwright.agent.examiner import Examiner
from lampwright.agent.graph import run_graph
from lampwright.agent.pairings import settle
from lampwright.agent.prompts import countdown_prompt
from lampwright.agent.reporting import result_of
from lampwright.agent.result import Result
from lampwright.agent.reward_models import find_reward_model, load_reward_model
from lampwright.agent.settings import Settings
from lampwright.agent.solvers.registry import start_search
from lampwright.agent.wave import Attempt, Tools, Wave
from lampwright.memory.store import Memory, SentenceEmbedder
from lampwright.rewards.calibration import fitted_weights
from lampwright.tasks.errors import InputError, ProblemError
from lampwright.tasks.problem import Item
from lampwright.tasks.sandbox import Sandbox

_CURATOR_TOKENS = {"causal": 160, "diffusion": 96, "server": 1024}


@cache
def _embedder(name: str | None) -> SentenceEmbedder:
    return SentenceEmbedder(name) if name else SentenceEmbedder()


class Agent:
    """Checks the settings at once. The memory opens, and the weights load, when they are first needed."""

    def __init__(
        self,
        settings: Settings,
        notify: Callable[[str], None],
        *,
        backbones: dict[Any, Backbone] | None = None,
    ) -> None:
        """Agents that are given the same `backbones` load the same weights only once."""
        self.notify = notify
        self._backbones = {} if backbones is None else backbones
        self.examiner = Examiner(settings)
        self.card = self._curator_card = self._find_model(settings)
        self.settings = settle(settings, self.card)
        if settings.curator_model:
            url = settings.curator_base_url or settings.base_url
            self._curator_card = find_model(settings.curator_model, url, settings.device, notify)
        self._reward_card = find_reward_model(self.settings, self.card, notify)
        # Refuse a foreign file now, without creating a missing one.
        if self.settings.memory_mode.uses_memory:
            Memory.open(settings.memory, read_only=True).close()

    @cached_property
    def memory(self) -> Memory:
        settings = self.settings
        embedder = _embedder(settings.embedder)
        return Memory.open(
            settings.memory, embedder=embedder, read_only=settings.freeze_memory, notify=self.notify
        )

    @cached_property
    def tools(self) -> Tools:
        settings, card = self.settings, self.card
        reward_model = (
            load_reward_model(self._reward_card, settings, self.notify) if self._reward_card else None
        )
        backbone = curator = self._load_backbone()
        if self._curator_card != card:
            curator = load_backbone(
                self._curator_card, settings.but(diffusion={}, context=None, solver="direct"), self.notify
            )
        length = card.reply_length if card.only_task else min(card.reply_length, backbone.context // 2)
        return Tools(
            settings.but(max_tokens=settings.max_tokens or length),
            card,
            backbone,
            None if self._curator_card.only_task else curator,
            min(_CURATOR_TOKENS[self._curator_card.kind], curator.context // 4),
            self.memory if settings.memory_mode.uses_memory else None,
            Sandbox(settings.allow_unconfined),
            settings.calibration or fitted_weights(card.name),
            reward_model,
            partial(start_search, backbone, reward_model),
        )

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """What a result records of how it was made."""
        settings = self.settings.model_dump(mode="json")
        if self.settings.memory:
            settings["memory"] = str(self.settings.memory.expanduser().resolve())
        versions = {name: version(name) for name in ("lampwright", "torch", "transformers")}
        return {"settings": settings, "model_revision": self.card.revision, "versions": versions}

    def close(self) -> None:
        if "memory" in vars(self):
            self.memory.close()

    def refuse_unsolvable(self, item: Item) -> None:
        """For a single problem, or a stream's first: what would be its error is bad input instead."""
        try:
            self.examiner.checkers(item)
            if self.card.only_task:
                countdown_prompt(item.problem, self.card.name)
        except ProblemError as error:
            raise InputError(str(error)) from None

    def load(self) -> None:
        _ = self.tools

    def results(
        self,
        items: Sequence[Item],
        start: int = 0,
        *,
        run: str | None = None,
        listener: Listener | None = None,
    ) -> list[Result]:
        return [a.result for a in self.solve(items, start, run=run, listener=listener) if a.result]

    def solve(
        self,
        items: Sequence[Item],
        start: int = 0,
        *,
        run: str | None = None,
        listener: Listener | None = None,
        fresh: bool = False,
    ) -> list[Attempt]:
        """One wave. `start` is its place in the stream, and `run` the stream's id."""
        attempts = [Attempt(item.problem, start + offset, fresh=fresh) for offset, item in enumerate(items)]
        for attempt, item in zip(attempts, items, strict=True):
            with attempt.isolated():
                attempt.checker, attempt.teacher = self.examiner.checkers(item)
        report = partial(result_of, self.examiner, dict(zip(attempts, items, strict=True)), self.provenance)
        run_graph(Wave(self.tools, attempts, report, run, listener))
        return attempts

    def _find_model(self, settings: Settings) -> ModelCard:
        return find_model(settings.model, settings.base_url, settings.device, self.notify)

    def _load_backbone(self) -> Backbone:
        settings = self.settings
        key = (settings.model_dump_json(include=LOADING_SETTINGS), settings.solver == "nabla")
        if key not in self._backbones:
            self._backbones.clear()
            self._backbones[key] = load_backbone(self.card, settings, self.notify)
        return self._backbones[key]
