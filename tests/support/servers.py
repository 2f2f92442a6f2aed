"""Real servers on loopback, inside the test's own event loop."""

import asyncio
import inspect
import socket
from contextlib import asynccontextmanager, nullcontext

import uvicorn


class _Server(uvicorn.Server):
    def capture_signals(self):
        return nullcontext()


@asynccontextmanager
async def serving(app, *, port=0):
    """Serve an ASGI app, on a free port unless one is given, and yield its base URL."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = _Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))

        async def run():
            try:
                await server.serve([listener])
            except SystemExit:
                raise RuntimeError("The app failed to start; see the log.") from None

        running = asyncio.create_task(run())
        await eventually(lambda: server.started or running.done())
        try:
            if running.done():
                raise running.exception() or RuntimeError("The app failed to start; see the log.")
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await running


async def eventually(condition, *, seconds=30):
    """Wait until `condition()`, plain or async, gives something true, and return that."""
    async with asyncio.timeout(seconds):
        while True:
            value = condition()
            if value := (await value if inspect.isawaitable(value) else value):
                return value
            await asyncio.sleep(0.01)
