"""JSON-RPC (§9) and HTTP+JSON (§11), behind one way of calling."""

import json
import uuid
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from stretto_conformance.exchanges import Exchange
from stretto_conformance.target import Json
from stretto_conformance.verdicts import Failed, expect
from stretto_conformance.vocabulary import ERROR_INFO, JSONRPC, ROUTES, Error


@dataclass(frozen=True, slots=True)
class Reply:
    """A whole reply, or one event of a stream."""

    exchange: Exchange
    binding: str
    result: Any = None
    error: Json | None = None

    @property
    def code(self) -> object:
        """The HTTP status of a refusal, but for a JSON-RPC error or one inside a stream."""
        own = (self.error or {}).get("code")
        by_status = self.binding != JSONRPC and self.exchange.status >= 300
        return self.exchange.status if by_status or own is None else own

    @property
    def details(self) -> Any:
        return (self.error or {}).get("data" if self.binding == JSONRPC else "details")

    @property
    def info(self) -> Json:
        details = self.details if isinstance(self.details, list) else []
        found = (d for d in details if isinstance(d, dict) and d.get("@type") == ERROR_INFO)
        return next(found, {})

    def refuses_with(self, *errors: Error) -> bool:
        if self.error is None:
            return False
        if self.binding == JSONRPC:
            return self.code in [error.code for error in errors]
        # A missing reason is one check's finding, and only A2A's own errors have a fixed one.
        return any(
            self.code == e.status
            and (e.code <= -32600 or self.info.get("reason") in (e.reason, None))
            for e in errors
        )

    def expect_error(self, wanted: Error, to: str) -> None:
        number = wanted.code if self.binding == JSONRPC else f"HTTP {wanted.status}"
        finding = f"{to} gave {self}, not {wanted.reason} ({number})."
        expect(self.refuses_with(wanted), finding, self.exchange)

    def value(self, of: str) -> Json:
        if self.error is not None or not isinstance(self.result, dict):
            raise Failed(f"{of} gave {self}.", self.exchange)
        return self.result

    def __str__(self) -> str:
        if self.error is None:
            return "a result" if isinstance(self.result, dict) else "no JSON object"
        return f"the error {self.code} {self.info.get('reason', '')}".strip()


@dataclass(frozen=True, slots=True)
class Binding:
    name: str
    url: str
    tenant: str = ""

    def request(self, method: str, params: Json) -> tuple[str, str, str | None]:
        """The HTTP method, URL and body."""
        if self.name == JSONRPC:
            params = params | ({"tenant": self.tenant} if self.tenant else {})
            call = {"jsonrpc": "2.0", "id": str(uuid.uuid4()), "method": method, "params": params}
            return "POST", self.url, json.dumps(call)
        verb, template = ROUTES[method]
        in_path = {k: quote(v, safe="") for k, v in params.items() if f"{{{k}}}" in template}
        tenant = f"/{quote(self.tenant, safe='')}" if self.tenant else ""
        url = self.url.rstrip("/") + tenant + template.format(**in_path)
        if verb == "POST":
            return verb, url, json.dumps(params)
        rest = {k: v for k, v in params.items() if k not in in_path}
        query = urlencode({k: v if isinstance(v, str) else json.dumps(v) for k, v in rest.items()})
        return verb, f"{url}?{query}" if query else url, None

    def reply(self, exchange: Exchange, text: bytes | bytearray) -> Reply:
        refused = exchange.status >= 300
        try:
            document = exchange.parse(text or b"{}")
        except Failed:
            if exchange.status not in (401, 403, 429):  # A gateway may say these in its own way.
                raise
            document = {}
        fields = document if isinstance(document, dict) else {}
        if refused or fields.get("error") is not None:
            error = fields.get("error")
            return Reply(exchange, self.name, error=error if isinstance(error, dict) else {})
        return Reply(
            exchange, self.name, fields.get("result") if self.name == JSONRPC else document
        )
