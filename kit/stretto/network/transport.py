"""What every request goes through: a check of its URL, the trace, and a limit on its reply."""

import inspect

import httpx

from stretto import telemetry
from stretto.network.connections import Connections
from stretto.network.policy import AddressRefused
from stretto.network.replies import bound

_uninstrumented = inspect.unwrap(httpx.AsyncHTTPTransport.handle_async_request)


class Transport(httpx.AsyncHTTPTransport):
    """httpx's own transport, which is the one that OpenTelemetry instruments, on our pool."""

    def __init__(self, connections: Connections, max_reply_bytes: int) -> None:
        # httpx has no argument for a pool or a backend, and its __init__ only builds a pool.
        self._pool = connections  # type: ignore[assignment]
        self._limit = max_reply_bytes

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if request.url.scheme not in ("http", "https") or (request.url.port or 0) >= 1 << 16:
            raise AddressRefused("Refused a URL that is not a valid HTTP(S) URL.")
        if telemetry.is_relaying():
            # The instrumentation would spend a quarter of this call on a span that nobody reads.
            for name, value in telemetry.current_headers().items():
                request.headers[name] = value
            response: httpx.Response = await _uninstrumented(self, request)
        else:
            response = await super().handle_async_request(request)
        response.request = request
        try:
            bound(response, self._limit)
        except Exception:
            await response.aclose()
            raise
        return response
