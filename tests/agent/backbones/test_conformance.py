"""Every fixture under LAMPWRIGHT_SHARED/backbones, through the product's own loader and sampler."""

import json
from functools import cache

import pytest
import torch
from conftest import SHARED
from safetensors.torch import load_file
from support.models import load

from lampwright.agent.backbones.base import Message
from lampwright.agent.backbones.diffusion.sampler import Row, denoise
from lampwright.agent.backbones.diffusion.schedule import Schedule

pytestmark = pytest.mark.conformance

EXPECTED = {
    file.parent: json.loads(file.read_bytes()) for file in sorted(SHARED.glob("backbones/*/expected.json"))
}
SAMPLERS = {
    "llada": {},
    "fast_dllm": {},
    "fast_dllm_prefix_cache": {"cache": "prefix"},
    "fast_dllm_dual_cache": {"cache": "dual"},
    "dream": {"counts": "dream"},
    "mdlm": {"counts": "mdlm"},
    "mdlm_infill": {"counts": "mdlm"},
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
    hidden = network(stored[f"{case}.input_ids"], real)[:, kept]
    ours = hidden if output == "hidden" else network.head(hidden)
    tolerance = EXPECTED[folder]["tolerance"][f"{output}_atol"]
    compared = real[:, kept]
    torch.testing.assert_close(ours[compared], stored[f"{case}.{output}"][compared], atol=tolerance, rtol=0)


@cases("tokenizer")
def test_tokenizer(folder, case):
    model, special = checkpoint(folder), EXPECTED[folder]["special_ids"]
    assert model.chat.tokenizer.encode(case["text"], add_special_tokens=False) == case["ids"]
    assert (model.mask, model.shift) == (special["mask"], EXPECTED[folder]["logit_shift"])
    assert set(model.ends) == {special["eos"], special["pad"], special["end_of_turn"]}


@cases("chat")
def test_chat(folder, case):
    messages = tuple(Message(**message) for message in case["messages"])
    assert checkpoint(folder).chat.render(messages) == case["text"]
    assert checkpoint(folder).chat.encode(messages) == case["ids"]


@cases("sampling")
def test_sampling(folder, case):
    model, params = checkpoint(folder), case["params"]
    options = {ours: params[theirs] for theirs, ours in OPTIONS.items() if params.get(theirs) is not None}
    score = SCORES[params.get("alg", "maskgit_plus")]
    schedule = Schedule(**SAMPLERS[case["sampler"]], **options, score=score, stop_early=False)
    answers = [slice(start, start + params["gen_length"]) for start in case["answer_start"]]
    rows = [
        Row(model.chat.encode((Message("user", text),)), canvas[answer], seed=params.get("torch_seed", 0))
        for text, canvas, answer in zip(case["user_messages"], case["canvas"], answers, strict=True)
    ]
    masks_left = []
    canvas = denoise(model, rows, schedule, lambda canvas: masks_left.append(canvas.replies == model.mask))

    assert canvas.replies.tolist() == [
        row[answer] for row, answer in zip(case["output"], answers, strict=True)
    ]
    # Idle steps are skipped, so the numbering differs, but not the order of the commits.
    ours = torch.stack(masks_left).sum(0) - (torch.tensor([row.reply for row in rows]) != model.mask).long()
    theirs = torch.tensor([row[answer] for row, answer in zip(case["commit_step"], answers, strict=True)])
    assert torch.equal(ours.unique(return_inverse=True)[1], theirs.unique(return_inverse=True)[1])
