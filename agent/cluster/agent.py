"""The driver behind `--ray`. It recalls, curates and records in input order, and holds no model."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from lampwright.agent.agent import Agent
from lampwright.agent.cluster.backbone import PooledBackbone, chunked
from lampwright.agent.cluster.joining import join
from lampwright.agent.cluster.worker import Assignment, Solution, Worker
from lampwright.agent.settings import Settings
from lampwright.agent.solvers.registry import start_search
from lampwright.agent.wave import Attempt, Tools, Wave
from lampwright.memory.recall import Mode
from lampwright.tasks.errors import InputError
from lampwright.tasks.problem import Item
from lampwright.tasks.sandbox import Sandbox

if TYPE_CHECKING:
    from lampwright.agent.cluster.pool import Pool


class ClusterAgent(Agent):
    def __init__(self, settings: Settings, notify: Callable[[str], None]) -> None:
        if find_spec("ray") is None:
            raise InputError("--ray needs Ray. In the checkout: pip install '.[ray]'")
        if settings.device not in ("auto", "cpu", "cuda"):
            raise InputError("Ray gives each worker its GPU, so with --ray the device is auto, cpu or cuda.")
        super().__init__(settings, notify)
        self._keys: dict[int, str | None] = {}

    @cached_property
    def pool(self) -> "Pool":
        placement = join(self.settings)
        from lampwright.agent.cluster.pool import Pool  # Only now, since Ray reads its settings on import.

        size = self.settings.batch_size
        if (chunks := len(chunked(range(size), self.settings))) < placement.workers:
            self.notify(f"--batch-size {size} gives work to only {chunks} of {placement.workers} workers.")
        return Pool(self._workers_settings(), placement, self.notify)

    @cached_property
    def tools(self) -> Tools:
        settings, loaded = self.settings, self.pool.loaded
        backbone = PooledBackbone(self.pool, "backbone", settings)
        return Tools(
            settings=settings.but(max_tokens=loaded.max_tokens),
            card=self.card,
            backbone=backbone,
            curator=PooledBackbone(self.pool, "curator", settings) if "curator" in loaded.contexts else None,
            curator_tokens=loaded.curator_tokens,
            memory=self.memory if settings.memory_mode.uses_memory else None,
            sandbox=Sandbox(settings.allow_unconfined),
            weights=None,
            reward_model=None,
            start_search=partial(start_search, backbone, None),
            dispatch=self._dispatch,
        )

    def solve(self, items: Sequence[Item], start: int = 0, **options: Any) -> list[Attempt]:
        if self.settings.reward == "oracle":
            self._keys = {position: item.target for position, item in enumerate(items, start)}
        return super().solve(items, start, **options)

    def close(self) -> None:
        if "pool" in vars(self):
            self.pool.close()
        super().close()

    def _workers_settings(self) -> Settings:
        """`empty` has no memory and, unlike `off`, still runs programs."""
        is_off = self.settings.memory_mode is Mode.OFF or self.card.only_task
        mode = Mode.OFF if is_off else Mode.EMPTY
        return self.settings.but(ray=None, workers=None, memory=None, memory_mode=mode, learn_from_key=False)

    def _dispatch(self, wave: Wave) -> None:
        attempts = wave.active
        assignments = [
            Assignment(Item(a.problem, self._keys.get(a.position)), a.position, a.fresh, a.prompt, a.pending)
            for a in attempts
        ]
        solutions = self.pool.map(Worker.solve, chunked(assignments, self.settings), bool(wave.listener))
        for attempt, solution in zip(attempts, solutions, strict=True):
            _take_over(attempt, solution)
            if wave.listener:
                for event in solution.events:
                    wave.listener(attempt.problem.id, event)


def _take_over(attempt: Attempt, solution: Solution) -> None:
    attempt.status, attempt.error, attempt.spent = solution.status, solution.error, solution.spent
    attempt.candidates, attempt.pending, attempt.chosen = solution.candidates, [], solution.chosen
    attempt.cost += solution.cost
    attempt.trace += solution.trace
