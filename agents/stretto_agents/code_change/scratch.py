"""A scratch copy of the repository that a task was given. Git applies and makes the diffs."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from stretto import Task, TaskError
from stretto_agents.code_change.processes import Ended, run

MAX_FILES = 10_000
MAX_BYTES = 200_000_000
MAX_DIFF_CHARS = 200_000
TOOL_SECONDS = 60


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.root, self._home, self._git_dir = (folder / name for name in ("repo", "home", "git"))
        self.root.mkdir()
        self._home.mkdir()

    def path(self, name: str) -> Path:
        """Raises `ValueError` for a name that leads out of the copy, or into git's own files."""
        path = (self.root / name).resolve()
        if self.root not in path.parents or ".git" in path.relative_to(self.root).parts:
            raise ValueError(f"{name} is not a path within the repository.")
        return path

    def names(self) -> list[str]:
        found = (path for path in self.root.rglob("*") if path.is_file() and not path.is_symlink())
        return sorted(path.relative_to(self.root).as_posix() for path in found)

    def read(self, name: str) -> str:
        """Raises `ValueError` unless it is a text file of the copy."""
        try:
            return self.path(name).read_bytes().decode()
        except (OSError, UnicodeDecodeError):
            raise ValueError(f"The repository has no UTF-8 text file {name}.") from None

    def write(self, name: str, content: bytes) -> None:
        (path := self.path(name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if content.startswith(b"#!"):  # Files arrive without their modes.
            path.chmod(0o755)

    async def run(self, command: Sequence[str], seconds: float = TOOL_SECONDS) -> Ended:
        return await run(command, self.root, self._home, seconds)

    async def apply(self, diff: bytes) -> None:
        """All of it or nothing. Git refuses a path that leads out of the copy."""
        (patch := self._home / "patch").write_bytes(diff)
        await self._git(
            "apply", "--whitespace=nowarn", str(patch), fault="The patch does not apply"
        )

    async def snapshot(self) -> str:
        """The id of the files as they are now."""
        await self._git("add", "--all", "--force")
        return (await self._git("write-tree")).decode().strip()

    async def diff_from(self, snapshot: str) -> str:
        diff = await self._git("diff", "--binary", "--no-renames", snapshot, await self.snapshot())
        if len(diff) > MAX_DIFF_CHARS:
            raise TaskError(f"The diff is over {MAX_DIFF_CHARS:,} bytes. Ask for a smaller change.")
        try:
            return diff.decode()
        except UnicodeDecodeError:
            raise TaskError(
                "The change touches text that is not UTF-8. Convert it first."
            ) from None

    async def _git(self, *words: str, fault: str = "Git failed") -> bytes:
        # Its own files stay outside the copy, where no patch can plant a hook or a setting.
        git = ["git", f"--git-dir={self._git_dir}", f"--work-tree={self.root}"]
        if not self._git_dir.exists():
            await self.run([*git, "init", "--quiet", "--template="])
        ended = await self.run([*git, "-c", "core.safecrlf=false", *words])
        if ended.code != 0:
            raise TaskError(f"{fault}: {ended.tail(1000)}", failure="contract")
        return ended.output


@asynccontextmanager
async def scratch_copy(task: Task) -> AsyncIterator[Scratch]:
    """Of every file but the one labelled `patch`. It is deleted on leaving."""
    files = [file for file in task.files if file.label != "patch"]
    files = [file for file in files if "__pycache__" not in file.name.split("/")]
    if not files:
        raise TaskError("Attach the repository's files.", failure="contract")

    def fill(scratch: Scratch) -> None:
        if len(files) > MAX_FILES or sum(file.path.stat().st_size for file in files) > MAX_BYTES:
            raise ValueError(f"It has over {MAX_FILES:,} files or {MAX_BYTES // 1_000_000} MB.")
        for file in files:
            scratch.write(file.name, file.path.read_bytes())

    with TemporaryDirectory(prefix="stretto-scratch-", ignore_cleanup_errors=True) as folder:
        scratch = Scratch(Path(folder).resolve())
        try:
            await asyncio.to_thread(fill, scratch)
        except ValueError as fault:
            raise TaskError(f"The repository is refused. {fault}", failure="contract") from None
        yield scratch
