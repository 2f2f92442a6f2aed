"""JSON values and their schemas."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NoReturn

import jsonschema_rs

from stretto_coordinator.workflow.limits import MAX_NESTING, MAX_VALUE_BYTES

_ERRORS_SHOWN = 5


class InvalidSchema(ValueError):
    pass


def _no_retrieval(uri: str) -> NoReturn:
    # By default the library would read files and fetch URLs that a stranger's schema names.
    raise LookupError(f"a schema cannot refer to {uri}; put the definition under $defs")


@lru_cache(maxsize=1024)
def _compiled(schema: str) -> jsonschema_rs.Validator:
    try:
        return jsonschema_rs.validator_for(json.loads(schema), retriever=_no_retrieval)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise InvalidSchema(str(error).splitlines()[0]) from error


def validator(schema: Mapping[str, Any]) -> jsonschema_rs.Validator:
    return _compiled(json.dumps(schema))


def mismatch(value: Any, schema: Mapping[str, Any] | None) -> str | None:
    """Says how `value` departs from `schema`. An agent's broken schema judges nothing."""
    if schema is None:
        return None
    try:
        errors = validator(schema).iter_errors(value)
    except InvalidSchema:
        return None
    shown = (describe(error) for error, _ in zip(errors, range(_ERRORS_SHOWN), strict=False))
    return "; ".join(shown) or None


def describe(error: jsonschema_rs.ValidationError) -> str:
    message = error.message
    if len(message) > 300:
        message = f"{message[:120]} … {message[-120:]}"
    where = ".".join(map(str, error.instance_path))
    return f"{where}: {message}" if where else message


def levels(value: Any) -> Iterator[list[Any]]:
    """The values at each depth of `value`, without recursion."""
    level = [value]
    while level:
        yield level
        level = [
            inner
            for each in level
            if isinstance(each, dict | list)
            for inner in (each.values() if isinstance(each, dict) else each)
        ]


def excess(value: Any) -> str | None:
    """Says why `value` cannot be kept in the ledger."""
    if any(depth > MAX_NESTING for depth, _ in enumerate(levels(value))):
        return f"is nested more than {MAX_NESTING} deep"
    try:
        size = len(json.dumps(value, allow_nan=False, ensure_ascii=False).encode())
    except ValueError:
        return "holds something that JSON cannot carry (NaN, infinity or half a character)"
    if size > MAX_VALUE_BYTES:
        return f"is {size:,} bytes, over the limit of {MAX_VALUE_BYTES:,}; pass it as a file"
    return None


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)
