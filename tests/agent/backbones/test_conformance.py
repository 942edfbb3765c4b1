"""Every fixture under LAMPWRIGHT_SHARED/backbones, through the product's own loader and sampler."""

import itertools
import json
from functools import cache

import pytest
import torch
from conftest import SHARED
from safetensors.torch import load_file
from support.models import load

from lampwright.agent.backbones.base import Message, Request
from lampwright.agent.backbones.diffusion.sampler import Row, denoise

pytestmark = pytest.mark.conformance

EXPECTED = {
    file.parent: json.loads(file.read_bytes()) for file in sorted(SHARED.glob("backbones/*/expected.json"))
}
SAMPLERS = {
    "llada": {"counts": "llada"},
    "dream": {"counts": "dream"},
    "mdlm": {"counts": "mdlm"},
    "mdlm_infill": {"counts": "mdlm"},
    "fast_dllm": {},
    "fast_dllm_prefix_cache": {"cache": "prefix"},
    "fast_dllm_dual_cache": {"cache": "dual"},
}
# What the authors decode with, where a case does not say otherwise. The product has to know it unaided.
PUBLISHED = {
    "llada": {"counts": "llada", "score": "probability", "block": 16, "end_last": True},
    "Dream": {"counts": "dream", "score": "entropy", "top_k": 50, "top_p": 0.9, "least_temperature": 0.1},
    "a2d-qwen3": {"counts": "mdlm", "score": "probability"},
}
OPTIONS = {
    "steps": "steps",
    "block_length": "block",
    "threshold": "threshold",
    "cfg_scale": "guidance",
    "logits_eos_inf": "forbid_eos",
    "confidence_eos_eot_inf": "end_last",
    "top_k": "top_k",
    "top_p": "top_p",
    "alg_temp": "order_temperature",
}
SCORES = {"maskgit_plus": "probability", "topk_margin": "margin", "entropy": "entropy", "origin": "origin"}


def cases(section):
    def name(index, case):
        return case if isinstance(case, str) else case.get("name", index)

    found = [
        pytest.param(folder, case, id=f"{folder.name}-{name(index, case)}")
        for folder, expected in EXPECTED.items()
        for index, case in enumerate(expected[section])
    ]
    missing = pytest.param(None, None, marks=pytest.mark.skip(reason="LAMPWRIGHT_SHARED has no backbones"))
    return pytest.mark.parametrize(("folder", "case"), found or [missing])


@cache
def checkpoint(folder):
    return load(folder, precision="float32").model


@cases("forward")
@pytest.mark.parametrize("output", ["hidden", "logits"])
def test_forward_pass(folder, case, output):
    network, stored = checkpoint(folder).network, load_file(folder / "expected.safetensors")
    real, kept = stored[f"{case}.attention_mask"].bool(), stored[f"{case}.kept_positions"]
    hidden = network(stored[f"{case}.input_ids"], checkpoint(folder).family.attention(real))[:, kept]
    ours = hidden if output == "hidden" else network.head(hidden)
    tolerance = EXPECTED[folder]["tolerance"][f"{output}_atol"]
    compared = real[:, kept]
    torch.testing.assert_close(ours[compared], stored[f"{case}.{output}"][compared], atol=tolerance, rtol=0)


@cases("tokenizer")
def test_tokenizer(folder, case):
    model, special = checkpoint(folder), EXPECTED[folder]["special_ids"]
    assert model.chat.tokenizer.encode(case["text"], add_special_tokens=False) == case["ids"]
    assert (model.mask, model.family.shift) == (special["mask"], EXPECTED[folder]["logit_shift"])
    assert set(model.ends) == {special["eos"], special["pad"], special["end_of_turn"]}


@cases("chat")
def test_chat(folder, case):
    messages = tuple(Message(**message) for message in case["messages"])
    assert checkpoint(folder).chat.render(messages) == case["text"]
    assert checkpoint(folder).chat.encode(messages) == case["ids"]


def load_for(folder, case, **more):
    """The backbone that a user gets by setting only what the case changes in the authors' own settings."""
    params = case["params"]
    wanted = {"end_last": False, "least_temperature": 0, "score": SCORES[params.get("alg", "maskgit_plus")]}
    wanted |= {ours: params[theirs] for theirs, ours in OPTIONS.items() if theirs in params}
    wanted |= SAMPLERS[case["sampler"]]
    published = PUBLISHED[json.loads((folder / "config.json").read_bytes())["model_type"]]
    changes = {name: value for name, value in wanted.items() if (value or None) != published.get(name)}
    return load(folder, precision="float32", diffusion=changes | more)


def replies(case, field):
    length = case["params"]["gen_length"]
    return [row[start : start + length] for row, start in zip(case[field], case["answer_start"], strict=True)]


@cases("sampling")
def test_generate(folder, case):
    backbone, special = load_for(folder, case), EXPECTED[folder]["special_ids"]
    requests = [
        Request(
            (Message("user", text),),
            len(slots),
            seed=case["params"].get("torch_seed", 0),
            clamps={position: token for position, token in enumerate(slots) if token != special["mask"]},
        )
        for text, slots in zip(case["user_messages"], replies(case, "canvas"), strict=True)
    ]
    ends = (special["eos"], special["pad"], special["end_of_turn"])
    for generation, output in zip(backbone.generate(requests), replies(case, "output"), strict=True):
        tokens = tuple(itertools.takewhile(lambda token: token not in ends, output))
        assert generation.tokens == tokens
        assert generation.ending == ("length" if len(tokens) == len(output) else "end")


@cases("sampling")
def test_the_whole_canvas_and_the_order_of_its_commits(folder, case):
    backbone = load_for(folder, case, stop_early=False)
    model, schedule = backbone.model, backbone.schedule
    rows = [
        Row(model.chat.encode((Message("user", text),)), slots, seed=case["params"].get("torch_seed", 0))
        for text, slots in zip(case["user_messages"], replies(case, "canvas"), strict=True)
    ]
    masks_left = []
    canvas = denoise(model, rows, schedule, lambda canvas: masks_left.append(canvas.replies == model.mask))

    assert canvas.replies.tolist() == replies(case, "output")
    # Idle steps are skipped, so the numbering differs, but not the order of the commits.
    ours = torch.stack(masks_left).sum(0) - (torch.tensor([row.reply for row in rows]) != model.mask).long()
    theirs = torch.tensor(replies(case, "commit_step"))
    assert torch.equal(ours.unique(return_inverse=True)[1], theirs.unique(return_inverse=True)[1])
