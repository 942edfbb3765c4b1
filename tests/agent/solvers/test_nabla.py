import pytest
import torch
from support.models import load, make_causal

from lampwright.agent.backbones.base import Message, Request
from lampwright.agent.settings import Settings
from lampwright.agent.solvers.nabla import Nabla, straight_through
from lampwright.rewards.candidates import Candidate
from lampwright.rewards.generation import Cost
from lampwright.rewards.soft import SoftReply
from lampwright.tasks.problem import Problem

GREEDY = Request((Message("user", "Say something."),), 6)


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    make_causal(folder := tmp_path_factory.mktemp("model"), initializer_range=0.1)
    return load(folder, solver="nabla", speculate=False)  # Drafts would save passes of their own.


def started(backbone, reward, **options):
    settings = Settings(temperature=0.001, nabla=options)
    search = Nabla(Problem("1", "?", "math"), GREEDY, settings, backbone, reward)
    [generation] = backbone.generate(search.first())
    first = [Candidate(0, generation.text, generation=generation, reward=0.5)]
    search.observe(first, first)
    return search, generation


def liking(token, position):
    def reward(reply):
        row = position - len(reply.prefix)
        return reply.weights[row][reply.choices[row] == token].sum() if row >= 0 else 0 * reply.weights.sum()

    return reward


def runner_up(backbone, position):
    _, generation = started(backbone, None)
    return int(backbone.logits(generation.latents[position])[:256].topk(3).indices[-1])


def test_the_losss_gradient_matches_finite_differences(backbone):
    search, _ = started(
        backbone, lambda reply: backbone.soft_gap("Reply: ", "Right?", reply), likelihood_weight=0.1
    )
    torch.manual_seed(0)
    choices, logits, direction = torch.randint(0, 256, (3, 5)), torch.randn(3, 5), torch.randn(3, 5)
    z = logits.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(search.loss(SoftReply((70,), choices, straight_through(z))), z)

    def along(step):  # The one-hot point, moved as the softmax moves.
        moved = straight_through(logits) + (logits + step * direction).softmax(-1) - logits.softmax(-1)
        return float(search.loss(SoftReply((70,), choices, moved)))

    assert float((gradient * direction).sum()) == pytest.approx((along(0.01) - along(-0.01)) / 0.02, rel=0.02)


def test_it_flips_the_token_that_a_known_reward_prefers_and_only_with_a_learning_rate(backbone):
    token = runner_up(backbone, 2)
    search, generation = started(backbone, liking(token, 2), rate=0.5, likelihood_weight=0)
    [request] = search.adapt(1).requests
    assert request.clamps == dict(enumerate([*generation.tokens[:2], token]))
    assert not started(backbone, liking(token, 2), rate=0)[0].adapt(1).requests


@pytest.mark.parametrize(("reward", "is_accepted"), [(0.5, False), (0.6, True)])
def test_only_a_strictly_better_rollout_is_accepted(backbone, reward, is_accepted):
    search, _ = started(backbone, liking(runner_up(backbone, 2), 2), rate=0.5, likelihood_weight=0)
    [generation] = backbone.generate(search.adapt(1).requests)
    second = Candidate(1, generation.text, generation=generation, reward=reward)
    search.observe([second], [search._current, second])
    assert search._current.number == is_accepted


@pytest.mark.parametrize(
    ("options", "passes"),
    [
        ({}, 4),
        ({"cache_gradients": False}, 4 * 20 * 6),
        ({"reuse_rollouts": False}, 4 + 5 + 4 + 3 + 2 + 1),
        ({"cache_gradients": False, "select": True, "least_gradient": 1e9}, 4 * 6),
        ({"cache_gradients": False, "select": True, "skip_above": 0}, 0),
    ],
)
def test_each_speed_up_saves_passes_and_changes_nothing_else(backbone, options, passes):
    search, _ = started(backbone, liking(-1, 0), **{"select": False, "rate": 1e-6} | options)
    plan = search.adapt(1)
    assert (plan.requests, plan.cost.forward_passes) == ((), passes)
    assert (plan.cost == Cost()) == (passes == 0)
