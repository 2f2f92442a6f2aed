"""Web or paper search through an MCP server. What it finds becomes files, quoted like any other."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import regex
from pydantic import BaseModel, Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from stretto import McpServer

MAX_PAGES = 10
MAX_PAGE_CHARS = 20_000
_ADDRESS_KEYS = ("url", "link", "doi", "id", "title")


class Page(BaseModel):
    source: str
    text: str


class Search(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="STRETTO_SEARCH_", env_ignore_empty=True)

    server: SecretStr | None = None
    tool: str = "search"
    argument: str = "query"
    headers: dict[str, str] = Field(default={}, repr=False)
    env: dict[str, str] = Field(default={}, repr=False)

    async def search_outside(self, query: str) -> list[Page]:
        """Search the web or the literature, for what the given files do not say."""
        assert self.server
        server = McpServer(self.server.get_secret_value(), headers=self.headers, env=self.env)
        return pages_in(await server.tool(self.tool)(**{self.argument: query}))


def pages_in(result: Any) -> list[Page]:
    """Servers agree on no shape: each item of the longest list is a page, or else the whole is."""
    if isinstance(result, dict) and list(result) == ["result"]:
        result = result["result"]  # How MCP servers wrap a value that is not an object.
    if isinstance(result, str):
        with suppress(ValueError):
            result = json.loads(result)
    values = result.values() if isinstance(result, dict) else [result]
    items = max((value for value in values if isinstance(value, list)), key=len, default=[result])
    pages = {page.source: page for page in map(_page, items[:MAX_PAGES]) if page.text.strip()}
    return list(pages.values())


def _page(item: Any) -> Page:
    text = "\n\n".join(_strings(item))[:MAX_PAGE_CHARS]
    fields = item if isinstance(item, dict) else {}
    address = str(next((fields[key] for key in _ADDRESS_KEYS if fields.get(key)), "result"))
    name = regex.sub(r"^https?://|[^A-Za-z0-9.]+", "-", address).strip(".-")[:80] or "result"
    return Page(
        source=f"search/{name}-{hashlib.sha256(text.encode()).hexdigest()[:8]}.txt", text=text
    )


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
