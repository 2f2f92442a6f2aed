"""An agent on a2a-sdk 0.3 that asks for a size. It prints its URL."""

import socket
import sys

import uvicorn
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2ARESTFastAPIApplication, A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentSkill, Part, TextPart
from a2a.utils import get_message_text, new_agent_text_message, new_task


class Sizer(AgentExecutor):
    async def execute(self, context, event_queue):
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        if (task := context.current_task) is None:
            await event_queue.enqueue_event(new_task(context.message))
            await updater.requires_input(new_agent_text_message("Which size?"), final=True)
            return
        text = f"{context.get_user_input()} {get_message_text(task.history[0])}"
        await updater.add_artifact([Part(root=TextPart(text=text))])
        await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


binding, listener = sys.argv[1], socket.create_server(("127.0.0.1", 0))
url = f"http://127.0.0.1:{listener.getsockname()[1]}"
card = AgentCard(
    name="sizer",
    description="Sizes things.",
    version="1",
    url=url,
    preferred_transport=binding,
    capabilities=AgentCapabilities(streaming=True),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="size", name="size", description="Sizes.", tags=["test"])],
)
serve = A2AStarletteApplication if binding == "JSONRPC" else A2ARESTFastAPIApplication
app = serve(card, DefaultRequestHandler(Sizer(), InMemoryTaskStore())).build()
print(url, flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
