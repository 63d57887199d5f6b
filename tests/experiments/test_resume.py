"""Real processes, killed for real. The generator stalls on request, so nothing hangs on timing."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import pandas as pd
import pytest
from support import run_cli

pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses process groups")

STALL = """
import os, signal, sys, time
if sys.argv[4] == "stall" and os.path.exists("stall"):
    open(f"stalled/{os.getppid()}", "w").close()
    time.sleep(600)
if sys.argv[4] == "kill":
    os.kill(os.getppid(), signal.SIGKILL)
open(sys.argv[2], "w").write(open(sys.argv[1]).read())
"""
GRID = f"""
protocol = "equal"
quality = false
verdict = false
attacks = ["dcr", "gen-lra"]
defenses = ["none", "digits"]
tables = [{{ gaussian = 150, columns = 4 }}]

[[generators]]
name = "overfit"
rho = [0, 0.5, 1]

[[generators]]
command = {json.dumps([sys.executable, "stall.py", "{train}", "{out}"])}
"""
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_for(condition):
    for _ in range(6000):
        if found := condition():
            return found
        time.sleep(0.05)
    pytest.fail("What the test waited for never happened.")


@contextmanager
def started(folder, *arguments):
    environment = os.environ | {"TMPDIR": str(folder)}
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def benchmark(folder, *options):
    code = "from tableleak.cli import main; main()"
    return started(folder, "-c", code, "benchmark", "grid.toml", "--out", "broken", *options)


def cells(folder):
    return {path.name: path.stat().st_ino for path in folder.glob("broken/cells/[!.]*")}


def stalled(folder):
    return [int(path.name) for path in (folder / "stalled").iterdir()]


@pytest.fixture
def unbroken(run, tmp_path):
    (tmp_path / "stall.py").write_text(STALL)
    (tmp_path / "stalled").mkdir()
    results = run(GRID + 'mode = "stall"').results
    assert (results["status"] == "ran").all()
    (tmp_path / "stall").touch()
    return results


def kill_a_worker_then_the_run(folder, process):
    """Give the cells that were finished by then."""
    (worker,) = wait_for(lambda: stalled(folder))
    wait_for(lambda: len(cells(folder)) >= 2)
    os.kill(worker, signal.SIGKILL)
    wait_for(lambda: len(stalled(folder)) == 2)  # another worker has taken up the job
    assert process.poll() is None
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    (folder / "stall").unlink()
    assert not (folder / "broken/results.parquet").exists()
    return cells(folder)


def check_resumed(folder, kept, unbroken):
    assert 2 <= len(kept) < len(unbroken)
    assert kept.items() <= cells(folder).items()  # the same files: none was lost or written again
    pd.testing.assert_frame_equal(pd.read_parquet(folder / "broken/results.parquet"), unbroken)


def test_a_killed_local_run_resumes(tmp_path, unbroken, run):
    with benchmark(tmp_path, "--workers", "2") as process:
        wait_for(lambda: stalled(tmp_path))
        family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
        sockets = [s for p in family for s in p.net_connections() if s.status == "LISTEN"]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        kept = kill_a_worker_then_the_run(tmp_path, process)
    run(GRID + 'mode = "stall"', out="broken")
    check_resumed(tmp_path, kept, unbroken)


def test_a_killed_run_resumes_on_a_scheduler_with_separate_workers(tmp_path, unbroken):
    file = ["--scheduler-file", "scheduler.json"]

    def worker():
        options = ["--nthreads", "1", "--no-nanny"]
        return started(tmp_path, "-m", "dask", "worker", *file, *LOCAL, *options)

    def address():
        with suppress(OSError, ValueError):
            return json.loads((tmp_path / "scheduler.json").read_text())["address"]

    with ExitStack() as stack:
        stack.enter_context(started(tmp_path, "-m", "dask", "scheduler", *file, *LOCAL, "--port=0"))
        workers = [stack.enter_context(worker()) for _ in range(2)]
        with benchmark(tmp_path, "--scheduler", wait_for(address)) as process:
            kept = kill_a_worker_then_the_run(tmp_path, process)
        for survivor in workers:  # it is still stalled on the dead run's job
            survivor.kill()
        stack.enter_context(worker())
        again = ["benchmark", tmp_path / "grid.toml", "--out", tmp_path / "broken"]
        assert run_cli(*again, "--scheduler", address()) == 0
    check_resumed(tmp_path, kept, unbroken)


def test_a_job_that_kills_its_worker_fails_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    (tmp_path / "stall.py").write_text(STALL)
    (tmp_path / "grid.toml").write_text(GRID + 'mode = "kill"')
    with benchmark(tmp_path, "--workers", "1") as process:
        assert process.wait() == 0
    results = pd.read_parquet(tmp_path / "broken/results.parquet")
    assert list(results["status"]) == ["ran"] * 12 + ["failed"] * 4
    assert "killed its worker" in results["reason"].iloc[-1]
