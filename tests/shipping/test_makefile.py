import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")


def create_environment(directory, interpreters):
    command = ["make", f"{directory}/python-3.14", f"VENV={directory}", f"PYTHON={interpreters}"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_without_python_3_14_make_says_how_to_install_it(tmp_path):
    process = create_environment(tmp_path / "venv", "false no-such-python")
    assert process.returncode and "uv python install 3.14" in process.stderr
    assert not (tmp_path / "venv").exists()


def test_an_environment_of_another_version_is_replaced(tmp_path):
    (tmp_path / "pyvenv.cfg").write_text("version = 3.11.7\n")
    (tmp_path / "installed").touch()
    assert create_environment(tmp_path, f"false {sys.executable}").returncode == 0
    assert "version = 3.14" in (tmp_path / "pyvenv.cfg").read_text() and not (tmp_path / "installed").exists()
