"""Calls an agent with a2a-sdk 0.3, answers its question, and prints both ends as JSON."""

import asyncio
import json
import sys

import httpx
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory, create_text_message_object


async def main(url, token, binding):
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http:
        card = await A2ACardResolver(http, url).get_agent_card()
        config = ClientConfig(
            httpx_client=http, supported_transports=[binding], use_client_preference=True
        )
        client = ClientFactory(config).create(card)

        async def send(text, task_id=None):
            message = create_text_message_object(content=text)
            message.task_id = task_id
            return [task async for task, _ in client.send_message(message)][-1]

        asked = await send("tea")
        done = await send("two", asked.id)
    said = (holder.parts[0].root.text for holder in (asked.status.message, done.artifacts[0]))
    print(json.dumps(list(said)))


asyncio.run(main(*sys.argv[1:]))
