"""The executor for models that are loaded in this process, or that a server runs."""

import os
from collections.abc import Sequence

from lampwright.agent.backbones.base import Backbone, Request
from lampwright.agent.backbones.card import ModelCard
from lampwright.agent.backbones.catalogue import find_model
from lampwright.agent.backbones.loading import Notify, fetch_and_count, load_backbone, load_model
from lampwright.agent.backbones.settings import ModelSettings
from lampwright.agent.context import Context
from lampwright.agent.defaults import solver_of
from lampwright.agent.reward_models import load_reward_model
from lampwright.agent.runtime import Cards, Models
from lampwright.agent.search import search_graph
from lampwright.agent.settings import Settings
from lampwright.agent.solvers import SOLVERS
from lampwright.agent.solvers.search import Search
from lampwright.agent.solvers.settings import SearchSettings
from lampwright.agent.state import Attempt, with_attempts
from lampwright.agent.wiring import run_subgraph
from lampwright.tasks.problem import Problem

LoadedWeights = dict[str, tuple[Backbone, str]]
"""The backbone that was loaded last, and its precision. Executors that share this load it only once."""


class LocalExecutor:
    """The other executors subclass it, and override what happens elsewhere."""

    def __init__(self, notify: Notify, weights: LoadedWeights) -> None:
        self._notify, self._weights = notify, weights

    def find_model(self, settings: Settings) -> tuple[Settings, ModelCard]:
        gradients = settings.solver is not None and solver_of(settings).needs == "gradients"
        where = (settings.model, settings.base_url, settings.device)
        return settings, find_model(*where, self._notify, precision=settings.precision, gradients=gradients)

    def load(self, settings: Settings, cards: Cards) -> Models:
        loading, gradients = settings.part(ModelSettings), solver_of(settings).needs == "gradients"
        if (key := repr((cards.policy, loading, hash(loading.api_key), gradients))) not in self._weights:
            self._weights.clear()
            reserved = self._bytes_for(cards.reward, cards.other_curator)
            self._weights[key] = load_model(
                cards.policy, loading, self._notify, gradients=gradients, reserved=reserved
            )
        return self._models_around(*self._weights[key], settings, cards)

    def search(self, attempts: Sequence[Attempt], context: Context) -> list[Attempt]:
        return list(run_subgraph(search_graph(), with_attempts(attempts), context)["attempts"].values())

    def start_solver(
        self, problem: Problem, greedy: Request, settings: SearchSettings, context: Context
    ) -> Search:
        solver, reward_model = SOLVERS[settings.solver].load(), context.runtime.models.reward_model
        return solver.start(problem, greedy, settings, context.backbone, reward_model)

    def close(self) -> None:
        """The weights stay loaded for any executor that shares them."""

    def _models_around(self, backbone: Backbone, precision: str, settings: Settings, cards: Cards) -> Models:
        """The backbone, with any separate curator and reward model loaded into this process."""
        curator = backbone
        if cards.other_curator:
            loading = settings.but(diffusion={}, context=None, thinking=None)
            at_base_url = cards.curator.base_url == cards.policy.base_url
            if not at_base_url:  # These were given for the solver's server alone.
                loading = loading.but(api_key=None, extra_body=None)
            if key := settings.curator_api_key or os.environ.get("LAMPWRIGHT_CURATOR_API_KEY"):
                loading = loading.but(api_key=key)
            reserved = self._bytes_for(cards.reward, None)
            curator = load_backbone(
                cards.curator, loading, self._notify, at_base_url=at_base_url, reserved=reserved
            )
        reward_model = load_reward_model(cards.reward, settings, self._notify) if cards.reward else None
        return Models(backbone, curator, precision, reward_model)

    def _bytes_for(self, reward: ModelCard | None, curator: ModelCard | None) -> float:
        """What these need of a card. A reward model is never quantised, and a curator can do with 8 bits."""
        local = [(card, size) for card, size in ((reward, 2), (curator, 1.2)) if card and not card.base_url]
        return sum(size * fetch_and_count(card, self._notify)[1] for card, size in local)
