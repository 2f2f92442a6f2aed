"""A scripted OpenAI-compatible server on loopback.

    async with model_server(calls("look_up", order=7), {"refund": 5}) as model:
        ...  # Roles that have `model.env` talk to it; `model.requests` has the bodies.

A reply is text, a dict (sent as JSON text), `calls(…)`, a Starlette response, or a function from
the request's body to one of those. The last reply is repeated.
"""

import inspect
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.support.servers import serving

PROMPT_TOKENS, REPLY_TOKENS = 100, 20


@dataclass
class Reply:
    message: dict
    finish_reason: str = "stop"


def calls(tool, /, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    call = {"id": f"call-{tool}", "type": "function", "function": function}
    return Reply({"content": None, "tool_calls": [call]}, "tool_calls")


def said(body):
    """All the text of a request's messages."""
    return "\n".join(str(message.get("content") or "") for message in body["messages"])


def offered(body):
    return [tool["function"]["name"] for tool in body.get("tools", [])]


@dataclass
class ModelServer:
    replies: list
    requests: list = field(default_factory=list)
    url: str = ""

    @property
    def env(self):
        return {
            "STRETTO_MODEL": "openai-chat:scripted",
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "made-up-key",
        }

    async def complete(self, request):
        self.requests.append(body := await request.json())
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if inspect.isfunction(reply):
            reply = reply(body)
            reply = await reply if inspect.isawaitable(reply) else reply
        if isinstance(reply, Response):
            return reply
        if not isinstance(reply, Reply):
            reply = Reply({"content": reply if isinstance(reply, str) else json.dumps(reply)})
        message = {"role": "assistant"} | reply.message
        return JSONResponse(
            {
                "id": f"reply-{len(self.requests)}",
                "object": "chat.completion",
                "created": 1_700_000_000,
                "model": body["model"],
                "choices": [{"index": 0, "message": message, "finish_reason": reply.finish_reason}],
                "usage": {
                    "prompt_tokens": PROMPT_TOKENS,
                    "completion_tokens": REPLY_TOKENS,
                    "total_tokens": PROMPT_TOKENS + REPLY_TOKENS,
                },
            }
        )


@asynccontextmanager
async def model_server(*replies, monkeypatch=None):
    """With `monkeypatch`, the agents served inside the test use it."""
    model = ModelServer(list(replies))
    app = Starlette(routes=[Route("/v1/chat/completions", model.complete, methods=["POST"])])
    async with serving(app) as model.url:
        for name, value in model.env.items() if monkeypatch else ():
            monkeypatch.setenv(name, value)
        yield model


@asynccontextmanager
async def mcp_server(*functions):
    """Serves the functions as an MCP server's tools, and yields its URL."""
    from mcp.server import MCPServer

    server = MCPServer("test", log_level="CRITICAL")
    for function in functions:
        server.add_tool(function)
    async with serving(server.streamable_http_app(json_response=True)) as url:
        yield f"{url}/mcp"
