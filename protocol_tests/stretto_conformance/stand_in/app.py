"""The stand-in over HTTP: its card, its callers, and the two bindings."""

import json
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from stretto_conformance import vocabulary as a2a
from stretto_conformance.stand_in.card import KEYS_PATH, Cards
from stretto_conformance.stand_in.faults import Refusal, known
from stretto_conformance.stand_in.methods import Call, Methods
from stretto_conformance.target import CARD_PATH, Json

_ROUTES = [
    (verb, re.compile("/rest" + re.sub(r"\{(\w+)\}", r"(?P<\1>[^/:]+)", path)), method)
    for method, (verb, path) in a2a.ROUTES.items()
]
_NOT_TEXT = ("historyLength", "pageSize", "includeArtifacts")


class StandIn:
    """An ASGI application. Each of `tokens` is one caller; with none, anyone may call."""

    def __init__(
        self,
        faults: Iterable[str] = (),
        *,
        tokens: Iterable[str] = (),
        name: str = "test-agent",
        skill: str = "echo",
    ) -> None:
        self._faults = known(faults)
        self._tokens = frozenset(tokens)
        self._cards = Cards(name, skill, self._faults, secured=bool(self._tokens))
        self._methods = Methods(self._cards, self._faults)
        self.calls: Counter[str] = Counter()
        """How often each method has been called."""

    @property
    def tasks(self) -> list[Json]:
        return [job.shown() for job in self._methods.jobs.values()]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            for stage in ("startup", "shutdown"):
                await receive()
                await send({"type": f"lifespan.{stage}.complete"})
            return
        response = await self._respond(Request(scope, receive))
        if scope["scheme"] == "https" and "hsts" not in self._faults:
            response.headers["Strict-Transport-Security"] = "max-age=31536000"
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        path, body = request.url.path, await request.body()
        if path == CARD_PATH and "card-served" not in self._faults:
            caching = {"Cache-Control": "max-age=60", "ETag": 'W/"1"'}
            headers = {} if "card-caching" in self._faults else caching
            return JSONResponse(self._cards.signed(_base(request)), headers=headers)
        if path == KEYS_PATH:
            return JSONResponse(self._cards.keys())
        if (request.method, path) == ("POST", "/"):
            return await self._rpc(request, body)
        for verb, pattern, method in _ROUTES:
            if verb == request.method and (match := pattern.fullmatch(path)):
                return await self._rest(request, body, method, match.groupdict())
        return HTMLResponse("<h1>Not found</h1>", 404)

    async def _rpc(self, request: Request, body: bytes) -> Response:
        envelope: Json = {"jsonrpc": "2.0", "id": None}
        try:
            try:
                call = json.loads(body)
            except ValueError:
                raise Refusal(a2a.UNPARSABLE) from None
            if not (isinstance(call, dict) and isinstance(call.get("method"), str)):
                raise Refusal(a2a.INVALID_REQUEST)
            envelope["id"] = (
                str(call.get("id")) if "rpc-envelope" in self._faults else call.get("id")
            )
            return await self._serve(
                request,
                a2a.JSONRPC,
                call["method"],
                lambda: call.get("params", {}),
                lambda result: envelope | {"result": result},
            )
        except Refusal as refusal:
            error = {"code": refusal.error.code, "message": str(refusal)}
            return JSONResponse(envelope | {"error": error | {"data": self._details(refusal)}})

    async def _rest(self, request: Request, body: bytes, method: str, named: Json) -> Response:
        def params() -> Json:
            query = request.query_params.items()
            typed = {k: json.loads(v) if k in _NOT_TEXT else v for k, v in query}
            return {**json.loads(body or b"{}"), **typed, **named}

        try:
            response = await self._serve(request, a2a.REST, method, params, lambda result: result)
        except Refusal as refusal:
            error = {"code": refusal.error.status, "message": str(refusal)}
            document = {"error": error | {"details": self._details(refusal)}}
            response = JSONResponse(document, refusal.error.status)
        if isinstance(response, JSONResponse) and "rest-media-type" not in self._faults:
            response.headers["Content-Type"] = "application/a2a+json"
        return response

    async def _serve(
        self,
        request: Request,
        binding: str,
        method: str,
        params: Callable[[], Json],
        wrap: Callable[[Json], Json],
    ) -> Response:
        self.calls[method] += 1
        caller = request.headers.get("authorization", "").removeprefix("Bearer ")
        if response := await self._misbehave(request) or self._authenticate(caller, method):
            return response
        self._negotiate(request.headers.get("a2a-version"))
        asked = request.headers.get("a2a-extensions", "").replace(",", " ").split()
        try:
            owner = caller if self._tokens else ""
            call = Call(params(), owner, _base(request), binding, frozenset(asked))
            result = await self._methods.perform(method, call)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise Refusal(a2a.INVALID_PARAMS) from None
        if isinstance(result, dict):
            return JSONResponse(wrap(result))
        return StreamingResponse(_framed(result, wrap), media_type="text/event-stream")

    async def _misbehave(self, request: Request) -> Response | None:
        if "hangs" in self._faults:
            await request.receive()  # Until the caller gives up.
            return Response()
        if "answers-html" in self._faults:
            return HTMLResponse("<h1>Please sign in</h1>")
        if "throttles" in self._faults and self.calls.total() % 2:
            return Response(None, 429, {"Retry-After": "1"})
        return None

    def _authenticate(self, token: str, method: str) -> Response | None:
        lapse = "auth-invalid" if token else "auth-missing"
        if method == a2a.EXTENDED_CARD:
            lapse = "auth-extended-card"
        if not self._tokens or token in self._tokens or lapse in self._faults:
            return None
        challenge = {} if "auth-challenge" in self._faults else {"WWW-Authenticate": "Bearer"}
        return JSONResponse({"error": {"code": 401, "message": "Send a token."}}, 401, challenge)

    def _negotiate(self, version: str | None) -> None:
        if version is None:
            fine = "version-absent" in self._faults
        elif version.startswith("1.0."):
            fine = "version-patch" not in self._faults
        else:
            fine = version == "1.0" or "version-unsupported" in self._faults
        if not fine:
            raise Refusal(a2a.BAD_VERSION)

    def _details(self, refusal: Refusal) -> list[Json]:
        info = {"reason": refusal.error.reason, "domain": a2a.ERROR_DOMAIN}
        return [info if "error-details" in self._faults else info | {"@type": a2a.ERROR_INFO}]


def _base(request: Request) -> str:
    return str(request.base_url).rstrip("/")


async def _framed(events: AsyncIterator[Json], wrap: Callable[[Json], Json]) -> AsyncIterator[str]:
    async for event in events:
        yield f"data: {json.dumps(wrap(event))}\n\n"
