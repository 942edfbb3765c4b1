"""Where the models run. This file has the local backend; `remote` and `cluster` have the other two."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from lampwright.agent.backbones.base import Backbone
from lampwright.agent.backbones.catalogue import ModelCard, find_model
from lampwright.agent.backbones.loading import Notify, fetch_and_count, load_backbone, load_model
from lampwright.agent.backbones.settings import ModelSettings
from lampwright.agent.context import Models
from lampwright.agent.defaults import solver_of
from lampwright.agent.reward_models import load_reward_model
from lampwright.agent.settings import Settings

Backbones = dict[str, tuple[Backbone, str]]
"""The backbone that was loaded last. Agents that are given the same one load the same weights only once."""


class Cards(NamedTuple):
    policy: ModelCard
    curator: ModelCard
    reward: ModelCard | None

    @property
    def other_curator(self) -> ModelCard | None:
        return None if self.curator == self.policy else self.curator


class Backend(Protocol):
    def find_model(self, settings: Settings) -> tuple[Settings, ModelCard]:
        """The model, and the settings with whatever this backend has already decided. Loads nothing."""

    def load(self, settings: Settings, cards: Cards) -> Models: ...

    def close(self) -> None: ...


@dataclass
class LocalBackend:
    notify: Notify
    backbones: Backbones = field(default_factory=dict)

    def find_model(self, settings: Settings) -> tuple[Settings, ModelCard]:
        return settings, find_policy(settings, self.notify)

    def load(self, settings: Settings, cards: Cards) -> Models:
        loading, gradients = settings.part(ModelSettings), solver_of(settings).needs == "gradients"
        if (key := repr((cards.policy, loading, hash(loading.api_key), gradients))) not in self.backbones:
            self.backbones.clear()
            reserved = _bytes_for(cards.reward, cards.other_curator, self.notify)
            self.backbones[key] = load_model(
                cards.policy, loading, self.notify, gradients=gradients, reserved=reserved
            )
        return models_around(*self.backbones[key], settings, cards, self.notify)

    def close(self) -> None:
        """The weights stay loaded for any agent that shares them."""


def find_policy(settings: Settings, notify: Notify) -> ModelCard:
    """The model that solves."""
    gradients = settings.solver is not None and solver_of(settings).needs == "gradients"
    where = (settings.model, settings.base_url, settings.device)
    return find_model(*where, notify, precision=settings.precision, gradients=gradients)


def models_around(
    backbone: Backbone, precision: str, settings: Settings, cards: Cards, notify: Notify
) -> Models:
    """The backbone, with any separate curator and reward model loaded into this process."""
    curator = backbone
    if cards.other_curator:
        loading = settings.but(diffusion={}, context=None, thinking=None)
        if cards.curator.base_url != cards.policy.base_url:  # These were given for the solver's server alone.
            loading = loading.but(api_key=None, extra_body=None)
        curator = load_backbone(
            cards.curator, loading, notify, reserved=_bytes_for(cards.reward, None, notify)
        )
    reward_model = load_reward_model(cards.reward, settings, notify) if cards.reward else None
    return Models(backbone, curator, precision, reward_model)


def _bytes_for(reward: ModelCard | None, curator: ModelCard | None, notify: Notify) -> float:
    """What these need of a card. A reward model is never quantised, and a curator can do with 8 bits."""
    local = [(card, size) for card, size in ((reward, 2), (curator, 1.2)) if card and card.base_url is None]
    return sum(size * fetch_and_count(card, notify)[1] for card, size in local)
