"""The package as users get it. New environments borrow this one's libraries, so nothing is downloaded."""

import ast
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import reused_steps
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
INSTALLED_AS = {"cganuc_tf": "cganuc_tf", "components": "cganuc_tf/components", "pipelines": "cganuc_tf/pipelines"}
PIP = (sys.executable, "-m", "pip", "--quiet", "--no-cache-dir", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")
RUN = ("run", "--data", "prices.csv", "--feature_epochs", "2", "--gan_epochs", "1", "--draws", "100")

BESIDE_USERS_PACKAGES = """
import sys
import components.spec, pipelines.graph
import cganuc_tf.components.spec, cganuc_tf.pipelines.graph
assert components.spec.OWNER == pipelines.graph.OWNER == "user"
assert cganuc_tf.pipelines.graph.Pipeline.__module__ == "cganuc_tf.pipelines.graph"
assert all(module.__file__.startswith(sys.prefix) for name, module in sys.modules.items() if "cganuc" in name)
"""


def call(*words, cwd):
    # With the folder on the path, the user's own packages would win over any of ours by the same name.
    environment = os.environ | {"PYTHONPATH": str(cwd)}
    done = subprocess.run(list(map(str, words)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def source_files():
    return {
        f"{installed}/{path.relative_to(ROOT / folder)}": path
        for folder, installed in INSTALLED_AS.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def install(what, folder):
    """Returns the `bin` of a new environment."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    # Python reads no .pth files in folders added this way, so the checkout's editable install stays out of sight.
    (packages / "borrowed.pth").write_text("\n".join(each for each in sys.path if each.endswith("site-packages")))
    call(*PIP, "--python", folder / "bin/python", "install", *OFFLINE, "--ignore-installed", what, cwd=folder)
    return folder / "bin"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipping") / "repository"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "out"))
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for words in (["init"], ["add", "."], ["commit", "--message", "All"]):
        call(*git, *words, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository):
    call(*PIP, "wheel", *OFFLINE, repository, cwd=repository.parent)
    (built,) = repository.parent.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def declared(wheel):
    (distribution,) = metadata.distributions(path=[str(wheel)])
    return [Requirement(line) for line in distribution.requires]


def test_the_wheel_holds_all_the_source_under_one_name(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert names == set(source_files()) and "cganuc_tf/py.typed" in names


def test_installs_from_a_wheel_and_from_git_run_beside_a_users_own_packages(repository, wheel, tmp_path):
    project = tmp_path / "project"
    for module in ("components/__init__", "components/spec", "pipelines/__init__", "pipelines/graph", "pipelines/cli"):
        (project / module).parent.mkdir(parents=True, exist_ok=True)
        (project / f"{module}.py").write_text("OWNER = 'user'")
    closes = 100 * np.exp(np.cumsum(np.random.default_rng(0).normal(0, 0.01, 700)))
    pd.DataFrame({"Date": pd.bdate_range("2020", periods=700), "Close": closes}).to_csv(project / "prices.csv")

    reused = []
    for name, what in {"wheel": wheel, "git": f"git+{repository.as_uri()}"}.items():
        programs = install(what, tmp_path / name)
        call(programs / "python", "-c", BESIDE_USERS_PACKAGES, cwd=project)
        assert "cgan_uc" in call(programs / "cganuc", *RUN, cwd=project)
        models = json.loads((project / "out/metrics.json").read_text())["models"]
        assert models["cgan_uc"]["crps"] == pytest.approx(models["climatology"]["crps"], rel=0.2)
        assert "Verdict" in (project / "out/report.html").read_text()
        assert (project / "out/saved_model/saved_model.pb").is_file()
        reused.append(reused_steps(project / "out"))
        shutil.rmtree(programs.parent)
        (project / "out/report.html").unlink()
    # A step is reused only by a package whose every file is the same, so one training speaks for both.
    assert reused == [set(), {step["name"] for step in json.loads((project / "out/run.json").read_text())["steps"]}]


def test_every_library_that_the_source_imports_is_declared(declared):
    imported = set()
    for path in source_files().values():
        for node in ast.walk(ast.parse(path.read_bytes())) if path.suffix == ".py" else ():
            if isinstance(node, ast.Import | ast.ImportFrom):
                modules = [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
                imported |= {module.partition(".")[0] for module in modules}
    names = {canonicalize_name(each.name) for each in declared if "dev" not in str(each.marker)}
    providers = metadata.packages_distributions()
    libraries = imported - {"cganuc_tf", *sys.stdlib_module_names}
    undeclared = {each for each in libraries if names.isdisjoint(map(canonicalize_name, providers.get(each, [each])))}
    assert "tensorflow" in libraries and not undeclared


def test_each_declared_range_holds_the_pinned_version(declared):
    pins = [Requirement(line) for line in (ROOT / "requirements.txt").read_text().splitlines() if line[0] != "#"]
    versions = {pin.name: next(iter(pin.specifier)).version for pin in pins}
    assert [str(each) for each in declared if versions[canonicalize_name(each.name)] not in each.specifier] == []
