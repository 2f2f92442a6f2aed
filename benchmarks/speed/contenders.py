"""The same diamond of four A2A calls, in each orchestrator.

Each contender yields a function that performs one run, and the ids of the processes whose CPU and
memory are its own. All but the floor have each call's result on disk before they go on.
"""

import asyncio
import itertools
import json
import os
import socket
import sqlite3
import ssl
import subprocess
import uuid
from contextlib import asynccontextmanager, closing
from typing import TypedDict

import httpx
from a2a.client import ClientConfig, create_client
from a2a.types import Message, Part, Role, SendMessageRequest

EXPECTED = "x..x..."
DIAMOND = """
    name: diamond
    inputs: {text: string}
    steps:
      top: {skill: work, text: "${{ inputs.text }}"}
      left: {skill: work, needs: top, text: "${{ steps.top.text }}"}
      right: {skill: work, needs: top, text: "${{ steps.top.text }}"}
      end:
        skill: work
        needs: [left, right]
        text: ${{ steps.left.text }}${{ steps.right.text }}
"""


async def caller(url):
    """The SDK's client, on many small pools, since one large httpx pool is several times slower."""
    tls = ssl.create_default_context()
    pools = (httpx.AsyncClient(verify=tls, timeout=60) for _ in range(32))
    clients = [await create_client(url, ClientConfig(httpx_client=pool)) for pool in pools]
    turns = itertools.cycle(clients)

    async def call(text):
        message = Message(
            message_id=str(uuid.uuid4()), role=Role.ROLE_USER, parts=[Part(text=text)]
        )
        (reply,) = [r async for r in next(turns).send_message(SendMessageRequest(message=message))]
        return reply.task.artifacts[0].parts[0].text

    return call


async def diamond(call, text):
    top = await call(text)
    left, right = await asyncio.gather(call(top), call(top))
    return await call(left + right)


@asynccontextmanager
async def floor(agent, folder, postgres):
    call = await caller(agent)
    yield (lambda: diamond(call, "x")), [os.getpid()]


@asynccontextmanager
async def stretto(agent, folder, postgres):
    from tests.support.mesh import own_mesh

    async with own_mesh(folder, **({"database_url": postgres} if postgres else {})) as mesh:
        await mesh.register(agent)
        await mesh.publish(DIAMOND)
        async with api_caller(mesh) as post:

            async def run():
                return (await post({"workflow": "diamond", "inputs": {"text": "x"}}))["output"]

            yield run, [mesh.coordinator.process.pid]


@asynccontextmanager
async def api_caller(mesh, path="/v1/runs?wait=300", **claims):
    """Posts on bare sockets. The load shares the machine, and httpx would take a third of it."""
    host, port = mesh.url.removeprefix("http://").split(":")
    head = f"POST {path} HTTP/1.1\r\nHost: {host}\r\nContent-Type: application/json\r\n"
    head += "A2A-Version: 1.0\r\n"
    idle, tokens = [], {}

    async def post(document):
        minute = int(asyncio.get_running_loop().time() // 60)
        if minute not in tokens:  # The token expires, and the server closes idle connections.
            tokens[minute] = mesh.token(**claims)
            while idle:
                idle.pop()[1].close()
        reader, writer = idle.pop() if idle else await asyncio.open_connection(host, port)
        body = json.dumps(document)
        headers = f"Authorization: Bearer {tokens[minute]}\r\nContent-Length: {len(body)}\r\n"
        writer.write(f"{head}{headers}\r\n{body}".encode())
        length = (await reader.readuntil(b"\r\n\r\n")).partition(b"content-length: ")[2].split()[0]
        reply = json.loads(await reader.readexactly(int(length)))
        idle.append((reader, writer))
        return reply

    yield post
    for _, writer in idle:
        writer.close()


@asynccontextmanager
async def langgraph(agent, folder, postgres):
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    from langgraph.graph import START, StateGraph

    call = await caller(agent)

    def node(name, *sources):
        async def work(state):
            return {name: await call("".join(state[source] for source in sources))}

        return work

    shape = {"top": ["text"], "left": ["top"], "right": ["top"], "end": ["left", "right"]}
    graph = StateGraph(TypedDict("State", dict.fromkeys(["text", *shape], str)))
    for name, sources in shape.items():
        graph.add_node(f"call_{name}", node(name, *sources))
    graph.add_edge(START, "call_top")
    for name in ("left", "right", "end"):
        graph.add_edge([f"call_{source}" for source in shape[name]], f"call_{name}")
    saving = AsyncPostgresSaver if postgres else AsyncSqliteSaver
    async with saving.from_conn_string(postgres or f"{folder}/graph.db") as saver:
        await saver.setup()
        compiled = graph.compile(checkpointer=saver)

        async def run():
            config = {"configurable": {"thread_id": str(uuid.uuid4())}}
            return (await compiled.ainvoke({"text": "x"}, config, durability="sync"))["end"]

        yield run, [os.getpid()]


@asynccontextmanager
async def dbos(agent, folder, postgres):
    from dbos import DBOS

    call = await caller(agent)

    @DBOS.step()
    async def step(text):
        return await call(text)

    @DBOS.workflow()
    async def workflow(text):
        return await diamond(step, text)

    with closing(sqlite3.connect(f"{folder}/dbos.db")) as file:
        file.execute("PRAGMA journal_mode=WAL")  # As for the others; its default is much slower.
    url = postgres or f"sqlite:///{folder}/dbos.db"
    DBOS(config={"name": "peer", "system_database_url": url, "log_level": "ERROR"})
    DBOS.launch()
    yield (lambda: workflow("x")), [os.getpid()]


@asynccontextmanager
async def temporal(agent, folder, postgres):
    """Its development server, which stores in SQLite only."""
    from temporalio import activity
    from temporalio.client import Client
    from temporalio.worker import UnsandboxedWorkflowRunner, Worker

    from benchmarks.speed.temporal_workflow import Diamond

    call = await caller(agent)

    @activity.defn(name="call")
    async def work(text: str) -> str:
        return await call(text)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["temporal", "server", "start-dev", "--headless", "--log-level", "error"]
    command += ["--ip", "127.0.0.1", "--port", str(port), "--db-filename", f"{folder}/temporal.db"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(120):
                try:
                    client = await Client.connect(f"127.0.0.1:{port}")
                    break
                except RuntimeError:
                    await asyncio.sleep(0.5)
            options = {"activities": [work], "workflow_runner": UnsandboxedWorkflowRunner()}
            async with Worker(client, task_queue="q", workflows=[Diamond], **options):

                def run():
                    return client.execute_workflow(
                        Diamond.run, "x", id=str(uuid.uuid4()), task_queue="q"
                    )

                yield run, [os.getpid(), server.pid]
        finally:
            server.kill()


CONTENDERS = {each.__name__: each for each in (floor, stretto, langgraph, dbos, temporal)}
