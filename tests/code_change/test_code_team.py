"""The code-change workflow, on real copies of a repository with real test runs."""

import asyncio
import shutil
import subprocess
import sys

import psutil
import pytest

from stretto import TaskError
from stretto_agents.code_change import processes
from stretto_agents.code_change.editing import Edit, Editor
from stretto_agents.code_change.reviewer import inspect_diff
from stretto_agents.code_change.scratch import Scratch
from tests.support.models import model_server, said
from tests.support.servers import eventually
from tests.support.teams import ROOT, Team, follow_the_page, isolate, playing

SAMPLE = ROOT / "examples/teams/code-change"
# The sample's own test, without the second that pytest takes to start.
QUICK = "python -S -c 'import test_bills; test_bills.test_no_cent_is_lost()'"
LINE = "    return [cents // people] * people\n"


@pytest.fixture
def repository(tmp_path):
    return shutil.copytree(SAMPLE / "repository", tmp_path / "repository")


@pytest.fixture
async def team(mesh, tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    return await Team.of("code-change", mesh, tmp_path)


@pytest.fixture
def change(team, repository):
    return lambda request="Lose no cent.", **more: team.run(
        request=request, repository=repository, **{"test_command": QUICK} | more
    )


@pytest.fixture
def scratch(tmp_path):
    return Scratch(tmp_path.resolve())


def error(run, step):
    return run["steps"][step]["error"]["message"]


async def test_a_patch_is_tested_and_handed_over_only_after_approval(team, change, repository):
    littering = QUICK.replace("import test_bills", 'open("litter", "w"); import test_bills')
    run = await change(patch=SAMPLE / "fix.patch", test_command=littering)
    assert ([q["kind"] for q in run["questions"]], await team.files(run)) == (["approval"], {})
    assert LINE in (repository / "bills.py").read_text()
    run = await team.mesh.send(run, "approve")
    assert (run["state"], run["output"]["made_by"]) == ("succeeded", "rules")
    patch = (await team.files(run))["change.patch"]
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=repository, check=True)
    assert "divmod" in (repository / "bills.py").read_text()
    assert not (repository / "litter").exists()


@pytest.mark.services
async def test_the_linters_fixes_need_no_model_and_a_denial_gives_no_file(team, change, repository):
    (repository / "extra.py").write_bytes(b"import os\r\n\r\nX = 1\r\n")
    run = await change("Remove the unused imports.", test_command="true")
    assert "\n-import os\r\n" in run["questions"][0]["data"]["diff"]
    run = await team.mesh.send(run, "deny")
    assert (run["state"], await team.files(run)) == ("failed", {})


async def test_without_a_model_the_coder_says_what_it_cannot_do(change, tmp_path):
    assert "needs a model for this request" in error(await change(), "loop[1].code")
    patch, fix = tmp_path / "own.patch", (SAMPLE / "fix.patch").read_text()
    patch.write_text(fix.replace("bills.py", "gone.py"))
    assert "The patch does not apply" in error(await change(patch=patch), "loop[1].code")
    patch.write_text(fix.replace("person < left", "person < 0"))
    run = await change(patch=patch)
    assert (run["state"], run["questions"]) == ("failed", [])
    assert "needs a model to meet the objections" in error(run, "loop[2].code")
    assert "AssertionError" in error(run, "loop[2].code")


def work(old, new):
    return {"summary": "Done.", "edits": [{"path": "bills.py", "old": old, "new": new}]}


def models(*works):
    """The tester and the reviewer are content with anything."""
    content = {"Run": [{"summary": "All pass."}], "Review": [{"objections": []}]}
    return playing({"Make": list(works)} | content)


@pytest.mark.services
async def test_a_model_mends_its_change_in_the_next_round(team, change, monkeypatch):
    wrong, right = "    return [0]\n", "    return [cents] + [0] * (people - 1)\n"
    reply = models(work("no such text", ""), work(LINE, wrong), work(wrong, right))
    async with model_server(reply, monkeypatch=monkeypatch) as model:
        run = await team.mesh.send(await change(), "approve")
    assert [run["steps"][f"loop[{n}].test"]["data"]["passed"] for n in (1, 2)] == [False, True]
    assert f"-{LINE}+{right}" in (await team.files(run))["change.patch"]
    assert any("has exactly once" in said(request) for request in model.requests)
    assert (run["output"]["made_by"], run["output"]["gaps"]) == ("openai:scripted", [])


@pytest.mark.services
async def test_after_three_rounds_of_failing_tests_nothing_is_handed_over(change, monkeypatch):
    async with model_server(models(work("def ", "# Hm.\ndef ")), monkeypatch=monkeypatch):
        run = await change()
    assert (run["state"], run["steps"]["handover"]["state"]) == ("partial", "skipped")
    assert run["output"]["diff"].count("# Hm.") == 3


async def test_a_command_sees_none_of_our_variables(scratch, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    names = {line.split(b"=")[0] for line in (await scratch.run(["env"])).output.splitlines()}
    assert names == {b"PATH", b"HOME", b"TMPDIR", b"LANG", b"GIT_CONFIG_NOSYSTEM"}


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_a_command_is_stopped_at_its_limits_with_its_children(scratch, monkeypatch):
    late = await scratch.run(["sleep", "60"], seconds=0.1)
    assert (late.code, late.tail(100)) == (None, "Stopped after 0.1 s.")

    left = await scratch.run(["sh", "-c", "sleep 60 & echo $!"])
    await eventually(lambda: asyncio.to_thread(is_gone, int(left.output)))

    monkeypatch.setattr(processes, "MAX_OUTPUT_BYTES", 1_000_000)
    loud = "import time; print('x' * 2_000_000, flush=True); time.sleep(60)"
    assert "after 1 MB of output" in (await scratch.run([sys.executable, "-Sc", loud])).tail(40)


@pytest.mark.parametrize("name", ["../home/note", ".git/config"])
async def test_neither_an_edit_nor_a_patch_leaves_the_copy(scratch, name):
    with pytest.raises(ValueError, match="not a path within"):
        Editor(scratch).make([Edit(path=name, old="", new="x")])
    with pytest.raises(TaskError, match="does not apply"):
        await scratch.apply(f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+x\n".encode())
    assert not (scratch.root / name).exists()


def test_the_coder_can_create_search_read_and_delete(scratch):
    editor = Editor(scratch)
    editor.make([Edit(path=name, old="", new="a\nb\n") for name in ("src/x.py", "y.py")])
    editor.make([Edit(path="y.py", old="", new=None)])
    assert (editor.list_files(), editor.search_code("b")) == (["src/x.py"], ["src/x.py:2:b"])
    assert editor.read_file("src/x.py", first_line=2) == "b\n"


@pytest.mark.parametrize(
    ("diff", "objections"),
    [
        ("-def test_a():\n+def test_b():", []),
        ("-def test_a():\n-    assert False", ["It removes tests: test_a."]),
        ("+@pytest.mark.skip\n def test_a():", ["It switches a test off."]),
        ("+    breakpoint()", ["It adds a breakpoint."]),
        ("+<<<<<<< HEAD", ["It leaves a conflict marker."]),
    ],
)
def test_the_rules_object_to_what_needs_no_understanding(diff, objections):
    assert inspect_diff(diff) == objections


@pytest.mark.services
def test_the_documented_commands_hand_over_a_patch(tmp_path):
    ends = follow_the_page("code-change.md", tmp_path)
    assert [ended.code for ended in ends] == [3, 0, 0]
    assert "2 passed" in ends[1].json["output"]["conclusion"]
    assert "divmod" in (tmp_path / "results" / "change.patch").read_text()
