"""The compose file's own commands and environment, as processes on loopback."""

import signal
import tempfile
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from stretto import Client, ClientError
from tests.support.command import until
from tests.support.compose import Stack

pytestmark = [pytest.mark.services, pytest.mark.timeout(300)]

TEAM = ["research-analyst", "research-planner", "research-reviewer", "researcher"]
REPLICAS = ["coordinator-1", "coordinator-2"]
FACT = "The night ferry leaves from pier nine."


@contextmanager
def collector(address):
    """Stands in for Jaeger, and yields the pairs of service and trace id that it has been sent."""
    seen = set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
                about = {each.key: each.value.string_value for each in batch.resource.attributes}
                spans = (span for scope in batch.scope_spans for span in scope.spans)
                seen.update((about["service.name"], span.trace_id.hex()) for span in spans)
            self.send_response_only(200)
            self.end_headers()

    with ThreadingHTTPServer((address, 4318), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield seen
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def stack():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o711)  # PostgreSQL may run as another user.
        stack = Stack(Path(folder))
        with collector(stack.addresses["jaeger"]) as stack.traces, closing(stack):
            assert stack.start("provision").wait() == 0, stack.log("provision")
            # The agents come before all that they depend on, and have to keep trying.
            for group in (["postgres", *TEAM], [*REPLICAS, "proxy"]):
                for name in group:
                    stack.start(name)
                for name in group:
                    stack.wait_until_healthy(name)
                if "postgres" in group:
                    stack.create_database()
            stack.url = stack.environment("proxy")["MESH_URL"]
            yield stack


@pytest.fixture(scope="module")
def client(stack):
    with Client(stack.url, token=stack.cli("token")["token"]) as client:
        until(lambda: {agent["name"] for agent in client.agents()} >= set(TEAM))
        stack.cli("publish", "research")
        yield client


def active_runs(stack, replica):
    metrics = httpx.get(f"http://{stack.addresses[replica]}:8400/metrics", timeout=30).text
    (line,) = (line for line in metrics.splitlines() if line.startswith("stretto_active_runs "))
    return float(line.split()[1])


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_research_goes_on_while_the_replica_that_drives_it_is_replaced(
    stack, client, how, tmp_path
):
    (tmp_path / "ferry.md").write_text(f"# Ferries\n\n{FACT}\n")
    analyst = stack.processes["research-analyst"]
    analyst.send_signal(signal.SIGSTOP)  # Holds the run in its middle.
    try:
        inputs = {"question": "Where does the night ferry leave from?", "sources": tmp_path}
        run = client.start("research", inputs)["id"]
        step = "write[1].analyse"
        until(lambda: client.show(run)["steps"].get(step, {}).get("state") == "running")
        (driver,) = (name for name in REPLICAS if active_runs(stack, name))
        stack.processes[driver].send_signal(how)
        assert stack.processes[driver].wait(60) == (0 if how == signal.SIGTERM else -how)
        assert client.show(run)["state"] == "running"
        stack.start(driver)
    finally:
        analyst.send_signal(signal.SIGCONT)

    ended = stack.cli("wait", run)
    assert ended["state"] == "succeeded"
    assert FACT in [each["quote"] for each in ended["output"]["evidence"]]
    assert {step["attempts"] for step in ended["steps"].values()} <= {0, 1}
    (report,) = client.files(run, tmp_path / "out")
    assert FACT in report.read_text()
    until(lambda: {(name, ended["trace_id"]) for name in ["stretto", *TEAM]} <= stack.traces)
    stack.wait_until_healthy(driver)


def test_each_agent_is_registered_as_itself(client):
    teams = {agent["name"]: agent["team"] for agent in client.agents() if agent["name"] in TEAM}
    assert teams == {name: f"agents/{name}" for name in TEAM}


def test_an_agent_holds_no_secret_of_the_coordinator_and_its_token_opens_no_run(stack, client):
    keys = Path(stack.environment("researcher")["STRETTO_SETTINGS_DIR"])
    coordinator = Path(stack.environment("coordinator-1")["STRETTO_SETTINGS_DIR"])
    held = [path.read_bytes() for path in keys.parent.rglob("*") if path.is_file()]
    held += [value.encode() for value in stack.environment("researcher").values()]
    for secret in [*coordinator.iterdir(), stack.folder / "homes/postgres/keys/password"]:
        assert not any(secret.read_bytes() in each for each in held), secret
    assert not (keys / "issuer.pem").exists()
    question = {"name": "ask", "steps": {"name": {"ask": {"text": "Who is there?"}}}}
    run = client.start(question)["id"]
    with Client(stack.url, token=(keys / "STRETTO_TOKEN").read_text()) as agent:
        assert agent.runs() == []
        for call, status in [
            (lambda: agent.show(run), 404),
            (lambda: agent.start(question), 403),
            (lambda: agent.unregister("research-planner"), 403),
        ]:
            with pytest.raises(ClientError) as refusal:
                call()
            assert refusal.value.status == status


@pytest.mark.parametrize("path", ["/metrics", "/metrics/", "//metrics", "/%6Detrics"])
def test_the_proxy_serves_no_metrics(stack, path):
    assert httpx.get(stack.url + path, timeout=30).status_code == 404
