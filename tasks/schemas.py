"""A user's JSON schema. The library is slow to import, so only a task that has a schema loads it."""

import json
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from lampwright.tasks.errors import InputError, ProblemError

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


@lru_cache
def validator_for(text: str) -> "Validator":
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry

    try:
        schema = json.loads(text)
        if not isinstance(schema, dict):
            raise InputError("A JSON schema is an object, in braces.")
        dialect = validators.validator_for(schema, default=Draft202012Validator)
        dialect.check_schema(schema)
    except json.JSONDecodeError as error:
        raise InputError(f"The JSON schema is not JSON: {error}.") from None
    except SchemaError as error:
        raise InputError(f"The JSON schema is not valid at {error.json_path}: {error.message}.") from None
    # With a registry of its own, a validator never downloads what a `$ref` names.
    validator: Validator = dialect(schema, registry=Registry())
    return validator


def schema_fault(text: str, value: Any) -> str | None:
    """The main way in which a value breaks the schema, if it does."""
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    try:
        error = best_match(validator_for(text).iter_errors(value))
    except Unresolvable as missing:
        raise ProblemError(f"The JSON schema refers to {missing.ref}, which is not inside it.") from None
    return None if error is None else f"at {error.json_path}, {error.message:.300}"
