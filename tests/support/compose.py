"""Runs the services of docker-compose.yml as local processes, with no container engine.

Each service keeps its command, environment and port. It gets an address of its own in 127.0.0.0/8
in place of its name, and a folder in place of each volume.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psycopg
from psycopg import sql

from tests.support.command import SECONDS, until

ROOT = Path(__file__).parents[2]
IMAGE = {"entrypoint": ["stretto"], "environment": {"STRETTO_HOME": "/var/lib/stretto"}}
"""What deploy/Dockerfile gives every container."""


def resolved(folder, *options, **variables):
    """The services as Compose reads them from a copy, out of reach of a developer's .env files."""
    (folder / "deploy").mkdir(exist_ok=True)
    for name in ("docker-compose.yml", "deploy/Caddyfile"):
        shutil.copy(ROOT / name, folder / name)
    no_engine = {"DOCKER_HOST": f"unix://{folder}/none.sock", "HOME": str(folder)}
    printed = subprocess.check_output(
        ["docker-compose", *options, "config", "--format=json"],
        cwd=folder,
        env={"PATH": os.environ["PATH"], **no_engine, **variables},
    )
    return json.loads(printed)["services"]


class Stack:
    def __init__(self, folder):
        self.folder = folder
        self.services = resolved(folder, "--profile=cli")
        self.processes = {}
        network = "127.{}.{}".format(*divmod(256 + os.getpid() % 60_000, 256))
        self.addresses = {name: f"{network}.{n}" for n, name in enumerate(self.services, 1)}
        for name, service in self.services.items():
            for joined in filter(None, service.get("networks", {}).values()):
                self.addresses |= dict.fromkeys(joined["aliases"], self.addresses[name])

    def start(self, name, *words):
        """`words` replace its command, as after `docker compose run`."""
        service = self.services[name]
        entrypoint = service["entrypoint"] or self._image(name).get("entrypoint", [])
        command = self._local(name, [*entrypoint, *(words or service["command"])])
        options = {}
        if name == "postgres":
            command, options = self._postgres(command)
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.environment(name),
                stdout=subprocess.PIPE if words else log,
                stderr=log,
                **options,
            )
        return process

    def cli(self, *words):
        """`docker compose run --rm cli WORDS --json`"""
        process = self.start("cli", *words, "--json")
        out, _ = process.communicate(timeout=SECONDS)
        assert process.returncode == 0, (out, self.log("cli"))
        return json.loads(out)

    def wait_until_healthy(self, name):
        """By the service's own health check. curl stands in for the wget of the proxy's image."""
        _, *check = self._local(name, self.services[name]["healthcheck"]["test"])
        if check[0] == "wget":
            check = ["curl", "--fail", check[-1]]

        def is_healthy():
            assert self.processes[name].poll() is None, self.log(name)
            ended = subprocess.run(check, env=self.environment(name), capture_output=True)
            return ended.returncode == 0

        until(is_healthy)

    def create_database(self):
        """The last thing that PostgreSQL's image does at its first start."""
        given = self.environment("postgres")
        with psycopg.connect(
            host=self.addresses["postgres"],
            user=given["POSTGRES_USER"],
            password=Path(given["POSTGRES_PASSWORD_FILE"]).read_text(),
            dbname="postgres",
            autocommit=True,
        ) as admin:
            admin.execute(
                sql.SQL("CREATE DATABASE {}").format(sql.Identifier(given["POSTGRES_DB"]))
            )

    def environment(self, name):
        given = self._image(name).get("environment", {}) | self.services[name].get(
            "environment", {}
        )
        postgres = max(Path("/usr/lib/postgresql").glob("*/bin"), default="")
        path = os.pathsep.join(
            [str(Path(sys.executable).parent), os.environ["PATH"], str(postgres)]
        )
        local = dict(zip(given, self._local(name, given.values()), strict=True))
        return {"PATH": path, "HOME": str(self.folder), **local}

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def close(self):
        """Prints the logs too, which pytest shows after a failure."""
        for name, process in reversed(self.processes.items()):
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()
            print(f"{name}:\n{self.log(name)[-3000:]}")

    def _image(self, name):
        return IMAGE if self.services[name]["image"] == "stretto" else {}

    def _local(self, name, texts):
        own = self.addresses[name]
        swaps = {"0.0.0.0": own, "127.0.0.1": own}
        swaps |= {f"{host}:": f"{address}:" for host, address in self.addresses.items()}
        for mount in self.services[name].get("volumes", []):
            source = self.folder / mount["source"] / mount.get("volume", {}).get("subpath", "")
            swaps[mount["target"]] = str(source)
        pattern = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, swaps))})")
        return [pattern.sub(lambda found: swaps[found[0]], text) for text in texts]

    def _postgres(self, command):
        """Does what the image's entry point does with its variables."""
        given, data = self.environment("postgres"), self.folder / "postgres"
        options = {"user": "postgres"} if os.geteuid() == 0 else {}  # It refuses to run as root.
        data.mkdir()
        password = shutil.copy(given["POSTGRES_PASSWORD_FILE"], self.folder / "password")
        for path in (data, password) if options else ():
            shutil.chown(path, "postgres")
        initdb = ["initdb", "-D", data, "-U", given["POSTGRES_USER"], "--pwfile", password]
        initdb += ["--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        subprocess.run(initdb, env=given, cwd=self.folder, check=True, **options)
        with (data / "pg_hba.conf").open("a") as rules:
            rules.write("host all all all scram-sha-256\n")
        return [*command, "-D", data, "-h", self.addresses["postgres"], "-k", ""], options
