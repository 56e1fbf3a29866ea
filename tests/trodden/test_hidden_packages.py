"""A user's own file that has the name of one of Trodden's packages."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = sorted({path.parent.name for path in ROOT.glob("*/__init__.py")} - {"trodden", "tests"})


def python(folder, *arguments, path=(ROOT,)):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
    return subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("name", PACKAGES)
def test_the_module_names_the_file_in_one_line_and_never_runs_it(tmp_path, name):
    (tmp_path / f"{name}.py").write_text("print('mine')")
    done = python(tmp_path, "-m", "trodden", "status", "-c", "a.toml")
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert line.startswith(f"error: {tmp_path / name}.py hides")


def test_the_command_names_a_package_on_the_path(tmp_path):
    (tmp_path / "storage").mkdir()
    (tmp_path / "storage" / "__init__.py").touch()
    done = python(tmp_path, Path(sys.executable).with_name("trodden"), "--help", path=(tmp_path, ROOT))
    (line,) = done.stderr.splitlines()
    assert line.startswith(f"error: {tmp_path / 'storage'} hides")


def test_a_script_gets_an_import_error(tmp_path):
    (tmp_path / "profiles.py").write_text("import trodden")
    last = python(ROOT.parent, tmp_path / "profiles.py").stderr.splitlines()[-1]
    assert last.startswith(f"ImportError: {tmp_path / 'profiles.py'} hides")


def test_a_folder_of_data_hides_nothing(tmp_path):
    (tmp_path / "profiles").mkdir()
    assert python(tmp_path, "-m", "trodden", "--version").returncode == 0
