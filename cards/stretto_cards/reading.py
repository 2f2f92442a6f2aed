"""Judges a card: usable when it gives an endpoint and a skill, with a warning for each doubt."""

import hashlib
import json
from typing import Any

from stretto_cards.extensions import SkillSchemas, read_extensions
from stretto_cards.fields import Fields, Notes
from stretto_cards.interfaces import read_interfaces
from stretto_cards.model import Card, Reading, Skill
from stretto_cards.security import read_requirements, read_security
from stretto_cards.urls import is_http_url

MAX_CARD_BYTES = 1 << 20
MAX_NAME_LENGTH = 200
UNVERIFIED = "The card's signature is not verified: that needs a trusted key."


def read_card(document: bytes | dict[str, Any], *, source_url: str | None = None) -> Reading:
    """Never raises for a bad card. `source_url` is where it was fetched from, if it was."""
    try:
        raw, digest = _parse(document)
    except ValueError as error:
        return Reading(None, errors=(str(error),))
    if source_url and not is_http_url(source_url):
        source_url = None
    notes = Notes()
    fields = Fields(raw, notes)
    capabilities = fields.child("capabilities")
    extensions = read_extensions(capabilities)
    interfaces = read_interfaces(fields, source_url)
    card = Card(
        name=_name(fields, interfaces[0].url if interfaces else ""),
        description=fields.text("description"),
        version=fields.text("version"),
        interfaces=interfaces,
        skills=_skills(fields, SkillSchemas(extensions)),
        streaming=capabilities.flag("streaming"),
        push=capabilities.flag("pushNotifications"),
        extended=capabilities.flag("extendedAgentCard")
        or fields.flag("supportsAuthenticatedExtendedCard"),
        extensions={uri: params.raw for uri, params in extensions.items()},
        security=read_security(fields),
        document=raw,
        digest=digest,
        source_url=source_url,
    )
    if fields.get("signatures"):
        notes.warnings.append(UNVERIFIED)
    return Reading(None if notes.errors else card, notes.all_warnings(), tuple(notes.errors))


def _parse(document: bytes | dict[str, Any]) -> tuple[dict[str, Any], str]:
    too_large = ValueError(f"The card is too large: the limit is {MAX_CARD_BYTES:,} bytes.")
    if isinstance(document, bytes) and len(document) > MAX_CARD_BYTES:
        raise too_large
    try:
        raw = json.loads(document) if isinstance(document, bytes) else document
        canonical = json.dumps(
            raw, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
        ).encode()
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"The card is not JSON: {error}.") from error
    if len(canonical) > MAX_CARD_BYTES:
        raise too_large
    if not isinstance(raw, dict):
        raise ValueError("The card is not a JSON object.")
    return raw, hashlib.sha256(canonical).hexdigest()


def _is_name(text: str) -> bool:
    return 0 < len(text) <= MAX_NAME_LENGTH and text.isprintable()


def _name(card: Fields, url: str) -> str:
    if _is_name(name := " ".join(card.text("name").split())):
        return name
    card.notes.warnings.append(
        f"`name` is missing, or not a line of at most {MAX_NAME_LENGTH} characters; "
        "the endpoint stands in for it."
    )
    return url[:MAX_NAME_LENGTH]


def _skills(card: Fields, schemas: SkillSchemas) -> tuple[Skill, ...]:
    skills: dict[str, Skill] = {}
    default_modes = card.texts("defaultInputModes")
    for entry in card.children("skills"):
        skill_id = entry.text("id")
        if not _is_name(skill_id) or skill_id in skills:
            card.notes.warnings.append(
                f"`{entry.path}id` is missing, repeated, or not a line of at most "
                f"{MAX_NAME_LENGTH} characters; that skill is ignored."
            )
            continue
        modes = entry.texts("inputModes")
        media_type, input_schema = schemas.find(skill_id, "canonicalInputMode", modes)
        _, output_schema = schemas.find(skill_id, "canonicalOutputMode", entry.texts("outputModes"))
        skills[skill_id] = Skill(
            id=skill_id,
            name=entry.text("name") or skill_id,
            description=entry.text("description"),
            tags=entry.texts("tags"),
            examples=entry.texts("examples"),
            input_modes=modes or default_modes,
            input_schema=input_schema,
            output_schema=output_schema,
            input_media_type=media_type,
            security=read_requirements(entry, card),
        )
    if not skills:
        state = "has no usable entry" if card.has("skills") else "is missing"
        card.notes.errors.append(f"The card offers nothing: `skills` {state}.")
    return tuple(skills.values())
