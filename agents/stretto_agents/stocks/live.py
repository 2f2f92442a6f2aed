"""Market data from an MCP server. It becomes CSV files, which are read like any export."""

import csv
import io
import json
from contextlib import suppress
from typing import Any, Literal

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from stretto import McpServer, TaskError

Kind = Literal["prices", "financials", "news"]


class Market(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="STRETTO_MARKET_", env_ignore_empty=True)

    server: SecretStr | None = None
    tools: dict[Kind, str] = {"prices": "prices", "financials": "financials", "news": "news"}
    argument: str = "symbol"
    headers: dict[str, str] = Field(default={}, repr=False)
    env: dict[str, str] = Field(default={}, repr=False)

    async def fetch(self, kind: Kind, symbol: str) -> str:
        if not self.server:
            raise TaskError("Live data needs an MCP server. Set STRETTO_MARKET_SERVER.")
        if kind not in self.tools:
            raise TaskError(f"STRETTO_MARKET_TOOLS names no tool for {kind}.")
        server = McpServer(self.server.get_secret_value(), headers=self.headers, env=self.env)
        return _as_csv(await server.tool(self.tools[kind])(**{self.argument: symbol}))


def _as_csv(result: Any) -> str:
    """Of CSV text, or of the longest list of records in some JSON."""
    if isinstance(result, dict) and list(result) == ["result"]:
        return _as_csv(result["result"])
    if isinstance(result, str):
        with suppress(ValueError):
            return _as_csv(json.loads(result))
        return result
    values = result.values() if isinstance(result, dict) else [result]
    items = max((value for value in values if isinstance(value, list)), key=len, default=[])
    records = [item for item in items if isinstance(item, dict)]
    writer = csv.DictWriter(text := io.StringIO(), list({k: 0 for r in records for k in r}))
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in r.items()} for r in records)
    return text.getvalue()


def _inert(value: object) -> object:
    """The file may be opened in a spreadsheet, where a space keeps text from being a formula."""
    return f" {value}" if isinstance(value, str) and value.startswith(tuple("=+-@")) else value
