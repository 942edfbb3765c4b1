"""Replies that are held to a schema or to their examples' shape, on a causal model with random weights."""

import json
from dataclasses import replace

import pytest
from support.models import load, make_causal

from lampwright import Solver
from lampwright.agent.backbones.base import JsonForm, Message, Request
from lampwright.memory.json_shape import COPIED, field_list, shape_of, without_fragments
from lampwright.tasks.schemas import schema_fault

SCHEMA = json.dumps(
    {
        "type": "object",
        "properties": {
            "size": {"enum": ["S", "M"]},
            "count": {"type": "integer", "minimum": 1, "maximum": 9},
            "gift": {"$ref": "#/$defs/Gift"},
        },
        "required": ["count"],
        "$defs": {"Gift": {"type": "object", "properties": {"a": {"type": "boolean"}, "b": {"const": 1}}}},
    }
)
NAMES = ("Ada", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal", "Ivy", "Jo", "Kit", "Lu")
ORDERS = [
    (f"{name} wants tea", {"who": name} | ({"paid": True} if at % 2 else {})) for at, name in enumerate(NAMES)
]


def shape(examples):
    return shape_of(tuple((text, json.dumps(value)) for text, value in examples))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    make_causal(folder := tmp_path_factory.mktemp("model"))
    return folder


@pytest.fixture(scope="module")
def backbone(folder):
    return load(folder)


def sampled(backbone, form, count=24):
    request = Request((Message("user", "Which?"),), 400, temperature=50.0, json_form=form)
    replies = backbone.generate([replace(request, seed=seed) for seed in range(count)])
    whole = [reply.text for reply in replies if reply.ending == "end"]
    assert len(whole) > count / 2
    return [json.loads(text.removeprefix("```json").removesuffix("```")) for text in whole]


def allows(backbone, form, text):
    request = Request((Message("user", "Which?"),), 400, json_form=form)
    clamps = dict(enumerate(backbone.model.chat.encode_reply(text)))
    [reply] = backbone.generate([replace(request, clamps=clamps, max_tokens=len(clamps) + 2)])
    return (reply.text, reply.ending) == (text, "end")


def test_every_sample_fits_the_schema_with_its_keys_in_any_order(backbone):
    values = sampled(backbone, JsonForm(SCHEMA))
    assert [schema_fault(SCHEMA, value) for value in values] == [None] * len(values)
    assert len({next(iter(value)) for value in values}) == 3
    assert allows(backbone, JsonForm(SCHEMA), '{"gift": {"b": 1, "a": true}, "count": 2, "size": "M"}')


def test_samples_have_the_examples_keys_and_types_and_copy_their_strings(backbone):
    source = 'Zoë "Z" wants milk'
    values = sampled(backbone, JsonForm(None, json.dumps(shape(ORDERS)), source))
    assert {key for value in values for key in value} == {"who", "paid"}
    assert all(isinstance(value.get("paid", True), bool) for value in values)
    names = [value["who"] for value in values if value.get("who") is not None]
    assert names
    assert all(name and name in source for name in names)


def test_drafts_change_no_constrained_reply(folder, backbone):
    messages = (Message("user", "a"), Message("assistant", '{"count": 3}'), Message("user", "b"))
    request = Request(messages, 60, json_form=JsonForm(SCHEMA))
    assert backbone.generate([request])[0].text == load(folder, speculate=False).generate([request])[0].text


def test_a_schema_that_cannot_be_compiled_leaves_the_reply_free(backbone):
    request = Request((Message("user", "Which?"),), 8)
    held = replace(request, json_form=JsonForm('{"$ref": "#/nowhere"}'))
    assert backbone.generate([held])[0].text == backbone.generate([request])[0].text


@pytest.mark.parametrize("name", ["direct", "lamp"])
def test_a_solver_holds_a_local_model_to_the_tasks_schema(folder, name):
    schema = {"type": "object", "properties": {"size": {"enum": ["S", "M"]}}, "required": ["size"]}
    with Solver(folder, json_schema=json.dumps(schema), solver=name, max_tokens=200) as solver:
        assert json.loads(solver.solve("A medium one, please.").answer)["size"] in ("S", "M")


def test_a_shape_claims_only_what_enough_examples_show():
    assert shape(ORDERS[:4]) is None
    assert not shape(ORDERS[:6])["properties"]["who"][COPIED]
    assert not shape([*ORDERS, ("ann wants tea", {"who": "Ann"})])["properties"]["who"][COPIED]
    assert "properties" not in shape([(name, {name: 1}) for name in NAMES])
    types = {key: own.get("type") for key, own in shape(ORDERS)["properties"].items()}
    assert types == {"who": ["null", "string"], "paid": ["boolean"]}
    assert "type" not in shape([(name, {"tip": None}) for name in NAMES])["properties"]["tip"]


def test_fields_are_listed_only_if_one_example_may_lack_some():
    assert '- who: "Ada", "Bo"' in field_list(shape(ORDERS))
    assert field_list(shape([(text, {"who": value["who"]}) for text, value in ORDERS])) == ""


def test_an_optional_field_that_is_a_piece_of_a_word_is_dropped():
    orders = [(text, value | ({"drink": "tea"} if "paid" in value else {})) for text, value in ORDERS]
    plain = shape(
        [(text, {key: each for key, each in value.items() if key != "paid"}) for text, value in orders]
    )
    assert without_fragments('{"who": "Zo", "drink": "un"}', plain, "Zoe wants a bun") == '{"who": "Zo"}'
    assert without_fragments(whole := '{"drink":"a bun"}', plain, "Zoe wants a bun") == whole
