import pytest
import torch
from support.agents import Driver
from support.models import load, make_causal, make_diffusion

from lampwright.agent.events import Adapted, Proposed
from lampwright.agent.solvers.latent_policy import LatentPolicy, log_policy, span_positions
from lampwright.agent.solvers.settings import LampSettings
from lampwright.rewards.generation import Cost, Generation

IMPOSSIBLE = "Make 97 from 2 4 6"


def trace(**settings):
    driver = Driver(model="countdown-tiny", memory_mode="off", **settings)
    requests, backbone = [], driver.agent.runtime.models.backbone
    generate = backbone.generate
    backbone.generate = lambda batch, watch: requests.append(batch) or generate(batch, watch)
    driver.result = driver.solve(IMPOSSIBLE)
    return driver, requests


@pytest.fixture
def backbone(tmp_path):
    make_diffusion(tmp_path, "llada")
    return load(tmp_path)


@pytest.mark.parametrize("advantage", [-0.5, 0.5])
def test_a_step_moves_a_tokens_probability_with_its_advantage_and_leaves_the_model_alone(backbone, advantage):
    weights = backbone.model.network.head.weight.clone()
    policy = LatentPolicy(
        backbone, torch.randn(2, 64, generator=torch.Generator().manual_seed(0)), LampSettings()
    )
    policy.step([(0, 65, advantage)])
    assert (policy.probabilities[0, 65] - policy.initial[0, 65]) * advantage > 0
    assert policy.probabilities[:, backbone.control_tokens].sum() == 0
    assert torch.equal(backbone.model.network.head.weight, weights)


def test_clipping_bounds_a_step(backbone):
    policy = LatentPolicy(backbone, torch.ones(1, 64), LampSettings(clip=0.01))
    policy.step([(0, 65, -1.0)])
    assert float((policy._z.detach() - 1).norm()) == pytest.approx(0.01, rel=1e-3)


def test_the_answer_span_is_the_tokens_of_its_last_mention(backbone):
    tokens = tuple(backbone.model.chat.tokenizer.encode("42 is 42.", add_special_tokens=False))
    generation = Generation("42 is 42.", "end", Cost(), tokens=tokens)
    assert span_positions(backbone, generation, "42") == range(6, 8)
    assert span_positions(backbone, generation, None) == span_positions(backbone, generation, "7") == range(9)


def test_rounds_start_at_the_least_confident_token_never_repeat_and_move_on():
    driver, _ = trace(budget=9)
    rounds = driver.seen(Adapted)
    edits = [(event.base, edit.position, edit.token) for event in rounds for edit in event.edits]
    assert len(set(edits)) == len(edits) == 8
    assert len({edit[:2] for edit in edits}) > 2
    first = driver.attempt.candidates[0].generation
    confidence = driver.agent.runtime.models.backbone.logits(first.latents.clone()).softmax(-1).amax(-1)
    assert rounds[0].edits[0].position == confidence.argmin()
    assert all(edit.confidence >= 0.6 for event in rounds for edit in event.edits if edit.gate)
    assert driver.result.reply == driver.seen(Proposed)[0].text  # Nothing scored better than the first.


def test_without_a_checker_a_causal_reply_is_edited_early_enough_to_count_as_a_vote(tmp_path):
    def edited(question):
        driver = Driver(model=str(tmp_path), memory_mode="off", max_tokens=40, budget=8)
        driver.solve(question)
        positions = [edit.position for event in driver.seen(Adapted) for edit in event.edits]
        assert len(positions) == 7
        return positions

    make_causal(tmp_path)
    assert max(edited("What is 6 times 7?")) < 10 <= max(edited(IMPOSSIBLE))


def test_a_well_scored_reply_is_still_edited_away_from_and_to_a_likely_token(tmp_path, monkeypatch):
    make_causal(tmp_path)
    driver = Driver(model=str(tmp_path), memory_mode="off", max_tokens=20, budget=5, reward="self")
    backbone, step, advantages = driver.agent.runtime.models.backbone, LatentPolicy.step, []
    monkeypatch.setattr("lampwright.rewards.scoring.sigmoid", lambda _: 0.9)
    monkeypatch.setattr(LatentPolicy, "step", lambda p, t: advantages.extend(a for *_, a in t) or step(p, t))
    driver.solve("What is 6 times 7?")
    assert max(advantages) < 0
    for event in driver.seen(Adapted):
        [edit], latents = event.edits, driver.attempt.candidates[event.base].generation.latents
        assert edit.token in log_policy(backbone, latents.clone())[edit.position].topk(8).indices


@pytest.mark.parametrize(
    ("settings", "temperature"),
    [({}, 0), ({"reward": "rules"}, 0.9), ({"reward": "rules", "lamp": {"temperature": 0}}, 0)],
    ids=["checked", "unchecked", "given"],
)
def test_only_a_reply_that_is_to_be_a_vote_is_sampled_after_its_edit(settings, temperature):
    _, (first, edited) = trace(budget=2, temperature=0.9, **settings)
    assert (first[0].temperature, edited[0].temperature) == (0, temperature)
    assert edited[0].clamps


def test_a_wide_round_is_one_batch_of_different_edits():
    _, requests = trace(budget=5, width=4)
    assert [len(batch) for batch in requests] == [1, 4]
    assert len({tuple(request.clamps.items()) for request in requests[1]}) == 4


def test_what_is_kept_beside_the_edit():
    def clamps(**options):
        driver, requests = trace(budget=2, lamp=options)
        [event] = driver.seen(Adapted)
        return event.edits, requests[1][0].clamps, driver.attempt.candidates[0].generation.tokens

    [edit], bare, tokens = clamps(ranking="margin")
    assert bare == {edit.position: edit.token}
    [edit], prefix, _ = clamps(keep="prefix")
    assert prefix == dict(enumerate([*tokens[: edit.position], edit.token]))
    [edit], frozen, _ = clamps(keep="confident")
    assert 1 <= len(clamps(keep="confident", keep_above=0.9999)[1]) < len(frozen)
    assert all(tokens[position] == token for position, token in frozen.items() if position != edit.position)
    window = [each.position for each in clamps(window=1)[0]]
    assert window == [p for p in range(edit.position - 1, edit.position + 2) if 0 <= p < len(tokens)]
    assert len(clamps(fraction=0.3)[0]) == 3


def test_at_learning_rate_zero_nothing_passes_the_gate():
    driver, _ = trace(budget=4, lamp={"rate": 0})
    assert [(edit.gate, edit.clamped) for e in driver.seen(Adapted) for edit in e.edits] == [
        (False, True)
    ] * 3


def test_the_printed_algorithm_spends_every_round_learns_nothing_from_failure_and_returns_the_last():
    driver, requests = trace(budget=4, lamp={"variant": "paper"})
    rounds = [event.edits for event in driver.seen(Adapted)]
    assert len({edit.position for [edit] in rounds}) == 1
    assert [len(batch[0].clamps) for batch in requests] == [0, 1, 1, 0]
    assert driver.result.chosen == 3


def test_the_appendix_preset():
    driver, requests = trace(lamp={"variant": "appendix-d"})
    assert {batch[0].temperature for batch in requests} == {1.0}
    assert requests[0][0].max_tokens == 12
    assert driver.agent.runtime.models.backbone.schedule.steps == 10
