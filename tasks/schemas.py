"""A user's JSON schema. The library is slow to import, so only a task that has a schema loads it."""

import json
import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache
from math import inf
from typing import TYPE_CHECKING, Any

from lampwright.tasks.errors import InputError, ProblemError
from lampwright.tasks.text import well_formed

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator


def read_schema(text: str) -> Any:
    """The schema, with OpenAPI's `nullable` written as JSON Schema says it."""

    def standard(part: dict[str, Any]) -> dict[str, Any]:
        if part.get("nullable") is not True:
            return part
        kept = {key: part.pop(key) for key in ("$schema", "$defs", "definitions") if key in part}
        del part["nullable"]
        return kept | {"anyOf": [part, {"type": "null"}]}

    return json.loads(text, object_hook=standard)


@lru_cache
def validator_for(text: str) -> "Validator":
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError, validators
    from referencing import Registry

    formats = FormatChecker(())
    formats.checks("regex", re.error)(lambda pattern: not isinstance(pattern, str) or _search(pattern))
    try:
        schema = read_schema(text)
        if not isinstance(schema, dict):
            raise InputError("A JSON schema is an object, in braces.")
        dialect = validators.validator_for(schema, default=Draft202012Validator)
        dialect.check_schema(schema, format_checker=formats)
    except json.JSONDecodeError as error:
        raise InputError(f"The JSON schema is not JSON: {error}.") from None
    except SchemaError as error:
        raise InputError(f"The JSON schema is not valid at {error.json_path}: {error.message}.") from None
    schema.pop("$schema", None)  # A `$ref` to the root would otherwise bring back the stock keywords.
    keywords = {
        "multipleOf": _multiple_of,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
    }
    # With a registry of its own, a validator never downloads what a `$ref` names.
    validator: Validator = validators.extend(dialect, keywords)(schema, registry=Registry())
    return validator


def schema_fault(text: str, value: Any) -> str | None:
    """The main way in which a value breaks the schema, if it does."""
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    try:
        error = best_match(validator_for(text).iter_errors(value))
    except Unresolvable as missing:
        raise ProblemError(f"The JSON schema refers to {missing.ref}, which is not inside it.") from None
    except re.error as unread:  # jsonschema reads these patterns by itself, as Python's.
        raise ProblemError(
            f"The JSON schema's pattern {unread.pattern!r} cannot be used with unevaluatedProperties "
            "or under a nested $schema."
        ) from None
    return None if error is None else f"at {error.json_path}, {error.message:.300}"


@lru_cache
def _search(pattern: str) -> Callable[[str], object]:
    r"""Compiles a pattern as the standard's ECMA-262. One in Python's own syntax, such as `\Z`, works too."""
    from regress import Regex, RegressError

    try:
        regex = Regex(well_formed(pattern), "u")
    except RegressError:
        return re.compile(pattern).search
    return lambda text: regex.find(well_formed(text))


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Iterator["ValidationError"]:
    """Takes the numbers as they are written. In binary, 19.99 is no multiple of 0.01."""
    from jsonschema import ValidationError

    if validator.is_type(value, "number") and (
        abs(value) == inf or Fraction(str(value)) % Fraction(str(step))
    ):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator["ValidationError"]:
    from jsonschema import ValidationError

    if isinstance(value, str) and not _search(pattern)(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(
    validator: Any, patterns: Any, value: Any, schema: Any
) -> Iterator["ValidationError"]:
    for pattern, subschema in patterns.items():
        for name in _names_matching(pattern, value):
            yield from validator.descend(value[name], subschema, path=name, schema_path=pattern)


def _additional_properties(validator: Any, rest: Any, value: Any, schema: Any) -> Iterator["ValidationError"]:
    """Runs the stock keyword, with the names that match a pattern listed as known properties."""
    from jsonschema import Draft202012Validator

    matched = [name for each in schema.get("patternProperties", ()) for name in _names_matching(each, value)]
    known = {"properties": dict.fromkeys([*schema.get("properties", ()), *matched])}
    yield from Draft202012Validator.VALIDATORS["additionalProperties"](validator, rest, value, known)


def _names_matching(pattern: str, value: Any) -> list[str]:
    return list(filter(_search(pattern), value)) if isinstance(value, dict) else []
