"""The official draft extensions, and the skill schemas that one of them carries."""

from collections.abc import Iterable, Mapping
from typing import Any

from stretto_cards.fields import Fields

MEDIA_TYPE_SCHEMAS_URI = "https://a2a-protocol.org/extensions/media-type-schemas/v1"
SKILL_HINTS_URI = "https://a2a-protocol.org/extensions/skill-invocation-hints/v1"
STRUCTURED_INPUT_URI = (
    "https://github.com/a2aproject/experimental-ext-structured-input/tree/main/v1"
)


def read_extensions(capabilities: Fields) -> dict[str, Fields]:
    """Each extension's params, by its URI."""
    entries = {entry.text("uri"): entry for entry in capabilities.children("extensions")}
    entries.pop("", None)
    if required := ", ".join(uri for uri, entry in entries.items() if entry.flag("required")):
        capabilities.notes.warnings.append(
            f"The agent requires extensions, and may refuse calls without them: {required}."
        )
    return {uri: entry.child("params") for uri, entry in entries.items()}


class SkillSchemas:
    def __init__(self, extensions: Mapping[str, Fields]) -> None:
        self._schemas: dict[str, dict[str, Any]] = {}
        declared = extensions.get(MEDIA_TYPE_SCHEMAS_URI)
        for entry in declared.children("schemas") if declared else ():
            media_type = entry.text("mediaType")
            if entry.has("schema"):
                self._schemas[media_type.lower()] = entry.child("schema").raw
            else:
                entry.notes.warnings.append(
                    f"The schema of {media_type} is not in the card, so its data is not checked."
                )
        # Revisions of the draft keep the routing under either URI.
        self._hints = {
            hint.text("skillId"): hint
            for uri in (MEDIA_TYPE_SCHEMAS_URI, SKILL_HINTS_URI)
            if uri in extensions
            for hint in extensions[uri].children("skills")
        }

    def find(
        self, skill_id: str, hint_key: str, modes: Iterable[str]
    ) -> tuple[str | None, dict[str, Any] | None]:
        """The media type that the skill's hint names, else its only typed one; and its schema."""
        hint = self._hints.get(skill_id)
        media_type = hint.text(hint_key) if hint else ""
        typed = [mode for mode in modes if mode.lower() in self._schemas]
        if not media_type and len(typed) == 1:
            media_type = typed[0]
        return media_type or None, self._schemas.get(media_type.lower())
