"""Finds agents in users' modules and files."""

import sys
import traceback
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from stretto_cli.command import CommandError

if TYPE_CHECKING:
    from stretto import Agent


def load_agents(target: str) -> "dict[str, Agent]":
    """The agents of `MODULE` or `FILE.py`, or the one after a colon, each by its full target."""
    from stretto import Agent

    place, _, wanted = target.partition(":")
    found = {name: v for name, v in vars(_imported(place)).items() if isinstance(v, Agent)}
    if not found:
        raise CommandError(f"{place} holds no stretto.Agent.")
    if wanted and wanted not in found:
        raise CommandError(f"{place} has no agent {wanted!r}. Choose from: {', '.join(found)}.")
    first_names = {agent: name for name, agent in reversed(found.items())}
    names = [wanted] if wanted else first_names.values()
    return {f"{place}:{name}": found[name] for name in names}


def _imported(place: str) -> ModuleType:
    try:
        if not place.endswith(".py"):
            sys.path.insert(0, str(Path.cwd()))
            return import_module(place)
        path = Path(place).absolute()
        # Not under its own name, since a file called agents.py or email.py would hide a library.
        spec = spec_from_file_location(f"_stretto_{path.stem}", path)
        assert spec and spec.loader
        sys.path.append(str(path.parent))
        sys.modules[spec.name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        where = [f" ({f.filename}:{f.lineno})" for f in frames if f.name == "<module>"]
        cause = f"{type(error).__name__}: {error}{where[-1] if where else ''}"
        raise CommandError(f"{place} cannot be loaded. {cause}") from error
    return module
