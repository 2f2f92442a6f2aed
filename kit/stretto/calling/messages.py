"""Writes a call as an A2A message."""

from a2a.types.a2a_pb2 import Message, Part, Role

from stretto import wire
from stretto.calling.call import Call
from stretto.contract import CONTRACT_URI, Contract
from stretto_cards import STRUCTURED_INPUT_URI


def message_for(call: Call) -> Message:
    """Raises `ValueError` for content that the protocol cannot carry unchanged."""
    contract = call.contract or Contract()
    if contract.skill is None:
        contract = contract.model_copy(update={"skill": call.skill})
    parts = [Part(text=call.text)] if call.text else []
    parts += _data_parts(call)
    parts += map(wire.file_to_part, call.files)
    if contract.correction and not call.answering:
        # As text too, for the agents that know nothing of our extension.
        mark = wire.to_struct({CONTRACT_URI: {"correction": True}})
        parts.append(Part(text=contract.correction, metadata=mark))
    return Message(
        message_id=call.message_id,
        context_id=call.context_id,
        task_id=call.task_id,
        role=Role.ROLE_USER,
        parts=parts or [Part(text="")],
        metadata=wire.to_metadata(contract),
        extensions=[CONTRACT_URI],
        reference_task_ids=call.reference_task_ids,
    )


def _data_parts(call: Call) -> list[Part]:
    pause = call.answering
    if pause and pause.schema is not None:
        part = wire.data_part(call.text if call.data is None and call.text else call.data)
        tag = {"type": "structured_input", "id": pause.request_id, "answered_by": call.answered_by}
        part.metadata.update({STRUCTURED_INPUT_URI: {k: v for k, v in tag.items() if v}})
        return [part]
    if call.data is None:
        return []
    skill = None if pause else call.card.skill(call.skill)
    media_type = (skill and skill.input_media_type) or ""
    # A skill that prefers text says so with a type that no data part can have.
    return [wire.data_part(call.data, None if media_type.startswith("text/") else media_type)]
