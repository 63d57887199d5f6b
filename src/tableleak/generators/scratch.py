"""A private folder to run programs in, where neither files nor processes outlive their owner."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from tableleak.errors import InputError
from tableleak.io.files import writing

_KEPT_BYTES = 1_000_000  # from the end of what a program printed

# Its input closes when we die, even by SIGKILL. The last line names the program then running.
_JANITOR = """
import contextlib, os, shutil, signal, sys, time
running = int(["0", *sys.stdin.read().split()][-1])
if running and os.name == "posix":
    with contextlib.suppress(OSError):
        os.killpg(running, signal.SIGKILL)
    time.sleep(0.2)
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


class ScratchFolder:
    def __init__(self) -> None:
        with writing(Path("a temporary folder")):
            self.folder = Path(tempfile.mkdtemp(prefix="tableleak-"))
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _JANITOR, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self._finalize = weakref.finalize(self, _close, self._janitor, self.folder)
        self.kept_log: Path | None = None
        """Where the output of a program that failed was put, outside the folder."""
        self._running: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        """End any program, even from another thread, and remove the folder."""
        if self._running is not None:
            _end(self._running)
        self._finalize()
        # Another thread may have closed it while its owner was still writing there.
        shutil.rmtree(self.folder, ignore_errors=True)

    def run(self, words: list[str], folder: Path, timeout: float) -> None:
        """Run a program in `folder`. What it prints may quote real rows, so no error repeats it."""
        log = self.folder / "output.log"
        process = self._running = _start(words, folder, log)
        try:
            self._watch(process.pid)
            if not (status := process.wait(timeout)):
                return
            fault = f"ended with status {status}"
        except subprocess.TimeoutExpired:
            fault = f"ran past its time limit of {timeout:g} seconds"
        finally:
            _end(process)
            self._running = None
            self._watch(0)
        if not self._finalize.alive:
            raise InputError("The command was stopped.")
        try:
            with (
                log.open("rb") as printed,
                tempfile.NamedTemporaryFile(
                    prefix="tableleak-", suffix=".log", delete=False
                ) as kept,
            ):
                printed.seek(max(0, log.stat().st_size - _KEPT_BYTES))
                kept.write(printed.read(_KEPT_BYTES))
        except OSError as error:
            raise InputError(f"The command {fault}. Its log is lost: {error.strerror}.") from None
        self.kept_log = Path(kept.name)
        raise InputError(f"The command {fault}. What it printed is in {kept.name}.")

    def _watch(self, pid: int) -> None:
        assert self._janitor.stdin
        with suppress(ValueError):  # The folder has been closed.
            self._janitor.stdin.write(b"%d\n" % pid)


def _end(process: subprocess.Popen[bytes]) -> None:
    if os.name == "posix":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _start(words: list[str], folder: Path, log: Path) -> subprocess.Popen[bytes]:
    # A program installed beside tableleak is found even if that environment is not activated.
    search = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
    program = words[0] if Path(words[0]).name != words[0] else shutil.which(words[0], path=search)
    with writing(log), log.open("wb") as output:
        try:
            return subprocess.Popen(
                [program or words[0], *words[1:]],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            remedy = "Run: pip install uv" if words[0] == "uv" else "Check that it is installed."
            raise InputError(f"Cannot start {words[0]}: {error.strerror}. {remedy}") from None


def _close(janitor: subprocess.Popen[bytes], folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    janitor.kill()
    janitor.communicate()
