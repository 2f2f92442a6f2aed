"""The data model (§4, §5.5, §5.7) as JSON Schema. Unknown fields pass, unless in snake_case."""

from functools import cache
from typing import Any

import jsonschema_rs

from stretto_conformance.exchanges import Exchange
from stretto_conformance.target import Json
from stretto_conformance.verdicts import Failed
from stretto_conformance.vocabulary import ACTIVE, ENDED, PAUSED

_TEXT = {"type": "string"}
_NAME = {"type": "string", "minLength": 1}
_FLAG = {"type": "boolean"}
_COUNT = {"type": "integer", "minimum": 0}
_MAP = {"type": "object"}


def _object(required: Json, /, **optional: Any) -> Json:
    return {
        "type": "object",
        "required": list(required),
        "properties": required | optional,
        "propertyNames": {"pattern": "^[^_]*$"},
    }


def _one_of(choices: Json, **optional: Any) -> Json:
    return _object({}, **choices, **optional) | {"oneOf": [{"required": [k]} for k in choices]}


def _list(item: Json, at_least: int = 0) -> Json:
    return {"type": "array", "items": item, "minItems": at_least}


_PARTS = _list(
    _one_of(
        {"text": _TEXT, "raw": _TEXT, "url": _TEXT, "data": {}},
        filename=_TEXT,
        mediaType=_TEXT,
        metadata=_MAP,
    ),
    1,
)
_MESSAGE = _object(
    {"messageId": _NAME, "role": {"enum": ["ROLE_USER", "ROLE_AGENT"]}, "parts": _PARTS},
    contextId=_TEXT,
    taskId=_TEXT,
    metadata=_MAP,
)
_STATE = {"enum": [f"TASK_STATE_{name}" for name in (*ACTIVE, *PAUSED, *ENDED)]}
_STATUS = _object({"state": _STATE}, message=_MESSAGE, timestamp=_TEXT)
_ARTIFACT = _object({"artifactId": _NAME, "parts": _PARTS}, name=_TEXT, metadata=_MAP)
_TASK = _object(
    {"id": _NAME, "status": _STATUS},
    contextId=_TEXT,
    artifacts=_list(_ARTIFACT),
    history=_list(_MESSAGE),
    metadata=_MAP,
)
_IDS = {"taskId": _NAME, "contextId": _NAME}
_SENT = {"task": _TASK, "message": _MESSAGE}
_UPDATES = {
    "statusUpdate": _object(_IDS | {"status": _STATUS}),
    "artifactUpdate": _object(_IDS | {"artifact": _ARTIFACT}, append=_FLAG, lastChunk=_FLAG),
}
_REQUIREMENTS = _list(_object({}, schemes=_MAP))
_SCHEME = _one_of(
    {
        "apiKeySecurityScheme": _object({"location": _NAME, "name": _NAME}),
        "httpAuthSecurityScheme": _object({"scheme": _NAME}),
        "oauth2SecurityScheme": _object({"flows": _MAP}),
        "openIdConnectSecurityScheme": _object({"openIdConnectUrl": _NAME}),
        "mtlsSecurityScheme": _MAP,
    }
)
_SKILL = _object(
    {"id": _NAME, "name": _TEXT, "description": _TEXT, "tags": _list(_TEXT, 1)},
    examples=_list(_TEXT),
    inputModes=_list(_TEXT),
    outputModes=_list(_TEXT),
    securityRequirements=_REQUIREMENTS,
)
_INTERFACE = _object({"url": _NAME, "protocolBinding": _NAME, "protocolVersion": _NAME})
_CARD = _object(
    {
        "name": _TEXT,
        "description": _TEXT,
        "version": _TEXT,
        "supportedInterfaces": _list(_INTERFACE, 1),
        "capabilities": _object(
            {},
            streaming=_FLAG,
            pushNotifications=_FLAG,
            extendedAgentCard=_FLAG,
            extensions=_list(_object({}, uri=_TEXT, required=_FLAG, params=_MAP)),
        ),
        "defaultInputModes": _list(_TEXT, 1),
        "defaultOutputModes": _list(_TEXT, 1),
        "skills": _list(_SKILL, 1),
    },
    provider=_object({"url": _TEXT, "organization": _TEXT}),
    securitySchemes=_MAP | {"additionalProperties": _SCHEME},
    securityRequirements=_REQUIREMENTS,
    signatures=_list(_object({"protected": _NAME, "signature": _NAME})),
)
_SHAPES = {
    "AgentCard": _CARD,
    "Task": _TASK,
    "SendMessageResponse": _one_of(_SENT),
    "StreamResponse": _one_of(_SENT | _UPDATES),
    "ListTasksResponse": _object(
        {"tasks": _list(_TASK), "nextPageToken": _TEXT, "pageSize": _COUNT, "totalSize": _COUNT}
    ),
}


@cache
def _validator(shape: str) -> jsonschema_rs.Validator:
    return jsonschema_rs.Draft202012Validator(_SHAPES[shape])


def expect_shape(shape: str, value: Any, exchange: Exchange | None = None) -> None:
    expect_valid(_validator(shape), value, f"a valid {shape}", exchange)


def expect_valid(
    validator: jsonschema_rs.Validator, value: Any, what: str, exchange: Exchange | None = None
) -> None:
    if error := next(validator.iter_errors(value), None):
        where = "/".join(map(str, error.instance_path))
        raise Failed(f"This is not {what}. At /{where}: {error.message}.", exchange)
