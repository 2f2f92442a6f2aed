"""An agent written with a2a-sdk alone. Nothing here may import Stretto."""

from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Part
from starlette.applications import Starlette


def bare_agent(skill, work, *, streaming=True, store=None):
    """An ASGI app with one skill, whose result is `await work(text)`."""

    class Executor(AgentExecutor):
        async def execute(self, context, event_queue):
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
            updater = TaskUpdater(event_queue, context.task_id, context.context_id)
            await updater.start_work()
            await updater.add_artifact([Part(text=await work(context.get_user_input()))])
            await updater.complete()

        async def cancel(self, context, event_queue):
            await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    card = AgentCard(
        name=f"bare-{skill}",
        description="Written with the SDK alone.",
        version="1",
        supported_interfaces=[
            AgentInterface(url="unset", protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        capabilities=AgentCapabilities(streaming=streaming),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[AgentSkill(id=skill, name=skill, description="Works.", tags=["test"])],
    )
    handler = DefaultRequestHandler(Executor(), store or InMemoryTaskStore(), card)
    app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])

    async def at_own_address(scope, receive, send):
        if scope["type"] == "http":
            card.supported_interfaces[0].url = "http://{}:{}/".format(*scope["server"])
        await app(scope, receive, send)

    return at_own_address
