"""Which search each `--solver` starts."""

from functools import partial
from typing import TYPE_CHECKING, cast

from lampwright.agent.backbones.base import Backbone, GradientBackbone, LatentBackbone, Request
from lampwright.agent.settings import Settings
from lampwright.agent.solvers.particles import Beam, ParticleFilter
from lampwright.agent.solvers.sampling import BestOfN, SelfConsistency
from lampwright.agent.solvers.search import Search
from lampwright.rewards.verifiers import VERIFIERS, under_review
from lampwright.tasks.problem import Problem

if TYPE_CHECKING:
    from lampwright.rewards.models import RewardModel

_NEED_ONLY_TEXT: dict[str | None, type[Search]] = {
    "direct": Search,
    "best-of-n": BestOfN,
    "self-consistency": SelfConsistency,
    "particle-filter": ParticleFilter,
    "beam": Beam,
}


def start_search(
    backbone: Backbone,
    reward_model: "RewardModel | None",
    problem: Problem,
    greedy: Request,
    settings: Settings,
) -> Search:
    if search := _NEED_ONLY_TEXT.get(settings.solver):
        return search(problem, greedy, settings)
    # These import torch, which a run on a server does without.
    from lampwright.agent.solvers.lamp import Lamp
    from lampwright.agent.solvers.lamp_paper import PaperLamp
    from lampwright.agent.solvers.nabla import Nabla

    if settings.solver == "lamp":
        variant = Lamp if settings.lamp.variant == "corrected" else PaperLamp
        return variant(problem, greedy, settings, cast(LatentBackbone, backbone))
    policy = cast(GradientBackbone, backbone)
    if reward_model is not None:
        return Nabla(problem, greedy, settings, policy, partial(reward_model.soft_score, problem.question))
    gap = partial(policy.soft_gap, under_review(problem.question, ""), VERIFIERS["correctness"])
    return Nabla(problem, greedy, settings, policy, gap)
