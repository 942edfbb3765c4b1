"""The backend behind `--ray`. Workers search, while this process recalls, learns and records in order."""

from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING

from lampwright.agent.backbones.catalogue import ModelCard
from lampwright.agent.backbones.loading import Notify
from lampwright.agent.backend import Cards, find_policy
from lampwright.agent.context import Context, Models
from lampwright.agent.executors.ray.backbone import PooledBackbone, chunked
from lampwright.agent.executors.ray.joining import join
from lampwright.agent.executors.ray.patches import refuse_untested
from lampwright.agent.executors.ray.worker import Worker
from lampwright.agent.settings import Settings
from lampwright.agent.state import State, active, updated
from lampwright.tasks.errors import InputError
from lampwright.tasks.problem import Item

if TYPE_CHECKING:
    from lampwright.agent.executors.ray.pool import Pool


class RayBackend:
    def __init__(self, settings: Settings, notify: Notify) -> None:
        if find_spec("ray") is None:
            raise InputError("--ray needs Ray. In the checkout: pip install '.[ray]'")
        refuse_untested(version("ray"))
        if settings.device not in ("auto", "cpu", "cuda"):
            raise InputError("Ray gives each worker its GPU, so with --ray the device is auto, cpu or cuda.")
        self._notify = notify
        self.pool: Pool | None = None

    def find_model(self, settings: Settings) -> tuple[Settings, ModelCard]:
        return settings, find_policy(settings, self._notify)

    def load(self, settings: Settings, cards: Cards) -> Models:
        placement = join(settings)
        from lampwright.agent.executors.ray.pool import (
            Pool,  # Only now, since Ray reads its settings on import.
        )

        size = settings.batch_size or 16  # Left to grow, the waves of a local model reach this.
        if (chunks := len(chunked(range(size), settings))) < placement.workers:
            self._notify(f"--batch-size {size} gives work to only {chunks} of {placement.workers} workers.")
        worker_settings = settings.but(ray=None, workers=None, memory_mode="off", learn_from_key=False)
        self.pool = pool = Pool(worker_settings, placement, self._notify)

        def run_search(state: State, context: Context) -> State:
            examiners = [(attempt, context.examiners[attempt.position]) for attempt in active(state)]
            work = [
                (attempt, examiner.item if examiner.lends_key else Item(attempt.problem))
                for attempt, examiner in examiners
            ]
            return updated(pool.map(Worker.search, chunked(work, settings)))

        backbone = PooledBackbone(pool, "backbone", settings)
        curator = PooledBackbone(pool, "curator", settings)
        return Models(backbone, curator, pool.loaded.precision, run_search=run_search)

    def close(self) -> None:
        if self.pool:
            self.pool.close()
