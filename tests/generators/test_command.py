import errno
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tableleak.errors import InputError
from tableleak.generators import Generator, make_generator

TRAIN = pd.DataFrame(
    {"Zip Code": ["a,b", "=1+1", 'say "x"'] * 4, "x": [0.002, 17.5, None] * 4, "n": [1, 2, 3] * 4}
)
COPY = "import shutil, sys; shutil.copy(sys.argv[1], sys.argv[2])"
posix = pytest.mark.skipif(os.name != "posix", reason="uses process groups")


def python(code, *extra, **options):
    command = [sys.executable, "-c", code, "{train}", "{out}", *extra]
    return make_generator("command", command=command, **options).fit(TRAIN, seed=3)


def test_cells_and_types_come_back_as_they_went():
    generator = python(COPY)
    assert isinstance(generator, Generator)
    pd.testing.assert_frame_equal(generator.sample(5), TRAIN.head(5), check_dtype=False)


def test_columns_come_back_in_the_training_order_and_spelling():
    code = "import sys; open(sys.argv[2], 'w').write('N,X,zip_code\\n1,2.5,a\\n')"
    assert python(code).sample(1).to_dict("list") == {"Zip Code": ["a"], "x": [2.5], "n": [1]}


def test_arguments_reach_the_program_untouched_by_a_shell(tmp_path):
    code = COPY + "; import json; json.dump(sys.argv[3:], open('seen.json', 'w'))"
    words = ["rows={rows}", "{seed}", "{fit_seed}", "$HOME; *", '{"a": {other}}']
    python(code, *words, folder=tmp_path, plugin="arf", fast=True).sample(4, seed=7, tendency=2)
    flags = ["--plugin", "arf", "--fast", "true", "--tendency", "2"]
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen == ["rows=4", "7", "3", *words[3:], *flags]


def split_on_windows(command):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        return make_generator("command", command=f"{command} {{train}} {{out}}").command[:-2]


def test_a_command_keeps_its_backslashes_on_windows():
    command = r"""C:\O'Neil\python.exe "C:\My Files\make.py" \\server\share\ 'a \b'"""
    words = [r"C:\O'Neil\python.exe", r"C:\My Files\make.py", "\\\\server\\share\\", r"a \b"]
    assert split_on_windows(command) == words
    with pytest.raises(InputError, match="never closed"):
        split_on_windows(r'make.exe "C:\My Files')


@given(st.lists(st.text('a \\"', max_size=6), max_size=4))
@settings(deadline=None, derandomize=True)
def test_splitting_on_windows_undoes_pythons_own_joining(words):
    assert split_on_windows(subprocess.list2cmdline(words)) == words


def test_the_model_folder_lasts_until_the_next_fit():
    code = (
        "import os, sys, tempfile; tempfile.mkstemp(dir=sys.argv[3]); "
        "open(sys.argv[2], 'w').write(f'Zip Code,x,n\\na,1,{len(os.listdir(sys.argv[3]))}\\n')"
    )
    generator = python(code, "{model}")
    calls = [generator.sample(1), generator.sample(1), generator.fit(TRAIN).sample(1)]
    assert [frame["n"].item() for frame in calls] == [1, 2, 1]


def test_training_rows_are_private_and_go_with_the_generator(tmp_path):
    generator = python(COPY + "; open('where', 'w').write(sys.argv[1])", folder=tmp_path)
    generator.sample(1)
    train = Path((tmp_path / "where").read_text())
    assert os.name != "posix" or train.parent.stat().st_mode & 0o077 == 0
    del generator
    assert not train.parent.exists()


def test_what_a_failing_program_prints_stays_out_of_the_error():
    with pytest.raises(InputError, match="status 1") as caught:
        python("import sys; sys.exit(open(sys.argv[1]).read())").sample(1)
    log = Path(re.search(r"is in (.*)\.$", str(caught.value))[1])
    assert "17.5" in log.read_text()
    assert "17.5" not in str(caught.value)
    log.unlink()


def test_only_the_end_of_a_long_log_is_kept():
    with pytest.raises(InputError) as caught:
        python("import sys; print('x' * 3_000_000, flush=True); sys.exit('the cause')").sample(1)
    log = Path(re.search(r"is in (.*)\.$", str(caught.value))[1])
    assert log.stat().st_size == 1_000_000 and log.read_text().endswith("the cause\n")
    log.unlink()


def test_a_full_disk_is_named(monkeypatch):
    def fill_up(*_, **__):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_up)
    with pytest.raises(InputError, match="No space left"):
        python(COPY)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("pass", "without writing"),
        (COPY, "wrote 12 of the 20 rows"),
        ("import sys; open(sys.argv[2], 'w').write('x,n\\n' + '1,2\\n' * 20)", "no column"),
    ],
)
def test_a_wrong_output_is_refused(code, message):
    with pytest.raises(InputError, match=message):
        python(code).sample(20)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a command or a script"),
        ({"command": "cp {train} x"}, "must name its input"),
        ({"command": "cp '{train} {out}"}, "never closed"),
        ({"command": "cp {train} {out}", "timeout": 0}, "positive number"),
        ({"script": "absent.py"}, "no script"),
        ({"command": "no-such-program-here {train} {out}"}, "Cannot start"),
    ],
)
def test_bad_usage_is_named(options, message):
    with pytest.raises(InputError, match=message):
        make_generator("command", **options).fit(TRAIN).sample(1)


# The child holds a pipe open, so the test learns of its end by reading to the end of the pipe.
HOLD = (
    "import subprocess, sys, time; time.sleep(0.1); subprocess.run([sys.executable, '-c', "
    "\"import time; pipe = open('pipe', 'w'); time.sleep(600)\"])"
)


@posix
def test_the_time_limit_ends_the_program_and_its_children(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    pipe = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(InputError, match="time limit of 1 seconds") as caught:
        python(HOLD, folder=tmp_path, timeout=1).sample(1)
    Path(re.search(r"is in (.*)\.$", str(caught.value))[1]).unlink()
    os.set_blocking(pipe, True)
    assert os.read(pipe, 1) == b""
    os.close(pipe)


@posix
def test_neither_the_program_nor_the_training_rows_outlive_a_killed_caller(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    TRAIN.to_csv(tmp_path / "train.csv", index=False)
    command = [sys.executable, "-c", HOLD, "{train}", "{out}"]
    code = (
        "from tableleak.generators import make_generator; "
        f"make_generator('command', command={command!r}).fit('train.csv').sample(1)"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with (
        subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, env=environment) as caller,
        (tmp_path / "pipe").open() as pipe,
    ):
        (work,) = tmp_path.glob("tableleak-*")
        caller.send_signal(signal.SIGKILL)
        assert pipe.read() == ""
    assert any(time.sleep(0.05) or not work.exists() for _ in range(2000))


def test_zeros_and_markers_reach_the_program_and_spelling_comes_back(tmp_path):
    real = pd.DataFrame(
        {
            "postcode": ["02134", "10001"] * 20,
            "level": ["<0.5" if n % 4 == 0 else "" if n == 1 else f"{n}.5" for n in range(40)],
            "fee": [f"${n * 101:,}.00" for n in range(40)],
            "seen": [f"{13 + n % 9}/02/{1850 + n}" for n in range(40)],
        }
    )
    code = COPY + "; shutil.copy(sys.argv[1], 'seen.csv')"
    command = [sys.executable, "-c", code, "{train}", "{out}"]
    made = make_generator("command", command=command, folder=tmp_path).fit(real).sample(40)
    pd.testing.assert_frame_equal(made, real)
    assert (tmp_path / "seen.csv").read_text().splitlines()[1] == "02134,<0.5,0,1850-02-13"
