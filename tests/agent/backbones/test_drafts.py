import pytest
import torch
from support.models import load, make_causal

from lampwright.agent.backbones.base import Choices, Message, Request
from lampwright.agent.backbones.causal.drafts import Drafter
from lampwright.agent.backbones.causal.guesses import likely_replies

PROMPT = (Message("user", "abc " * 9),)


@pytest.fixture
def backbones(tmp_path):
    """With drafts and without. Like most random models, this one soon repeats itself."""
    make_causal(tmp_path, initializer_range=0.05)
    with_drafts, without = load(tmp_path), load(tmp_path)
    without._writer._speculate = False
    return with_drafts, without


def passes(replies):
    return sum(reply.cost.forward_passes for reply in replies)


def test_a_draft_follows_the_longest_match_and_stops_short_of_the_cap():
    tokens = [1, 2, 3, 4, 5, 6, 7, 8, 0, 3, 9, 0, 1, 2, 3]
    assert Drafter(100).draft(tokens, 0.35)[:3] == [4, 5, 6]
    assert Drafter(len(tokens) + 3).draft(tokens, 0.35) == [4, 5]
    assert Drafter(100).draft([1, 2, 3], 0.01) == []


def test_a_reply_that_keeps_straying_gets_no_more_drafts():
    drafter, tokens, drafts = Drafter(1000), [1, 2, 3, 4], []
    for stray in range(10, 40):
        tokens += [stray, 1, 2, 3]
        drafts.append(drafter.draft(tokens, 0.1))
    assert drafts[0]
    assert not drafts[-1]


@pytest.mark.parametrize(
    "options",
    [{}, {"temperature": 0.05, "seed": 3}, {"clamps": {0: 40, 1: 41}}, {"one_step": True}],
    ids=["greedy", "sampled", "clamped", "one step"],
)
def test_drafts_save_passes_and_change_no_reply(backbones, options):
    requests = [Request(PROMPT, cap, latents=True, **options) for cap in (37, 50)]
    fast, slow = (backbone.generate(requests) for backbone in backbones)
    for one, other in zip(fast, slow, strict=True):
        assert (one.tokens, one.ending) == (other.tokens, other.ending)
        torch.testing.assert_close(one.latents, other.latents, atol=1e-4, rtol=0)
    assert passes(fast) < passes(slow)


def test_a_step_or_a_turn_that_ends_inside_a_draft_ends_there(backbones):
    [whole] = backbones[1].generate([Request(PROMPT, 40)])
    # Given the start of its own loop, the model goes on with it, and the draft runs past any point in that.
    given = dict(enumerate(whole.tokens[:30]))
    for backbone in backbones:
        backbone.model.ends = {whole.tokens[32]}
    fast, slow = (backbone.generate([Request(PROMPT, 60, clamps=given)])[0] for backbone in backbones)
    assert (fast.tokens, fast.ending) == (slow.tokens, "end")


def test_a_full_batch_and_a_held_reply_get_no_drafts(backbones):
    full = [Request(PROMPT, 30)] * backbones[0].model.full_batch
    held = [Request(PROMPT, 30, choices=Choices(("abc abc x", "abc abc y", "abd")))]
    for requests in (full, held):
        fast, slow = (backbone.generate(requests) for backbone in backbones)
        assert fast[-1] == slow[-1]


def test_a_guess_at_the_reply_outvotes_the_prompt_and_stops_at_the_end():
    prompt = [1, 2, 3, 4, 0, 9, 1, 2]
    assert Drafter(100, ends=[0]).draft(prompt, 0.2) == [3, 4]
    assert Drafter(100, [[9, 1, 2, 7, 8, 0]], ends=[0]).draft(prompt, 0.2) == [7, 8]


@pytest.mark.parametrize(
    ("asked", "reply", "question", "guess"),
    [
        (
            "$1,200 over 30 days?",
            "print(round(1200 / 30, 2))",
            "$4,500 over 9 days?",
            "print(round(4500 / 9, 2))",
        ),
        (
            "5% of 2 million?",
            "0.05 * 2,000,000, or 5 in 100",
            "12% of 800,000?",
            "0.12 * 800,000, or 12 in 100",
        ),
        ("3 and 4?", "3 + 4", "4 and 3?", "4 + 3"),
        ("3 and 4?", "3 + 4", "And 8?", "8 + 4"),
    ],
)
def test_an_examples_reply_is_given_the_new_numbers(asked, reply, question, guess):
    messages = (Message("user", asked), Message("assistant", reply), Message("user", question))
    assert likely_replies(messages) == [guess]
