"""The coder's view of a repository, and its edits."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from pydantic import BaseModel, Field

from stretto import TaskError
from stretto_agents.code_change.scratch import Scratch

PAGE_LINES = 400
MAX_MATCHES = 100


class Edit(BaseModel):
    path: str
    old: str = Field(description="Text that the file has exactly once. Empty to create the file.")
    new: str | None = Field(description="What replaces it. Null deletes the file.")


class Editor:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch

    def list_files(self) -> list[str]:
        """The paths of the repository's files."""
        return self._scratch.names()

    def read_file(self, path: str, first_line: int = 1) -> str:
        """Up to 400 lines of a file."""
        try:
            lines = self._scratch.read(path).splitlines(keepends=True)[max(0, first_line - 1) :]
        except ValueError as fault:
            raise TaskError(str(fault), failure="quality") from None
        more = f"[{len(lines) - PAGE_LINES} more lines]" if len(lines) > PAGE_LINES else ""
        return "".join(lines[:PAGE_LINES]) + more

    def search_code(self, text: str) -> list[str]:
        """The lines that have this exact text, each as `path:number:line`."""
        found: list[str] = []
        for name in self._scratch.names():
            with suppress(ValueError):
                lines = enumerate(self._scratch.read(name).splitlines(), start=1)
                hits = (f"{name}:{number}:{line[:200]}" for number, line in lines if text in line)
                found += islice(hits, MAX_MATCHES - len(found))
        return found

    async def fix_lint(self) -> None:
        """Ruff's safe fixes, under the repository's own settings."""
        # -I, or a file of the repository named ruff.py would be run.
        command = ["python", "-I", "-m", "ruff", "check", "--fix-only", "--no-cache", "."]
        if (ended := await self._scratch.run(command)).code != 0:
            raise TaskError(f"The linter failed: {ended.tail(1000)}")

    def outcome(self, edits: Sequence[Edit]) -> dict[str, str | None]:
        """Each touched file as it would be. Raises `ValueError` for an edit that does not fit."""
        texts: dict[str, str | None] = {}
        for edit in edits:
            path = self._scratch.path(edit.path)
            name = str(path.relative_to(self._scratch.root))
            if name not in texts:
                texts[name] = self._scratch.read(name) if path.exists() else None
            texts[name] = _edited(texts[name], edit)
        return texts

    def make(self, edits: Sequence[Edit]) -> None:
        for name, text in self.outcome(edits).items():
            if text is None:
                self._scratch.path(name).unlink(missing_ok=True)
            else:
                self._scratch.write(name, text.encode())


def _edited(text: str | None, edit: Edit) -> str | None:
    if text is None and (edit.old or edit.new is None):
        raise ValueError(f"There is no file {edit.path}. To create it, leave `old` empty.")
    if not text or edit.new is None:
        return edit.new
    if not edit.old or text.count(edit.old) != 1:
        raise ValueError(f"`old` must be text that {edit.path} has exactly once.")
    return text.replace(edit.old, edit.new)
