import logging
import runpy
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import toy_pipeline
from toy_pipeline import published_scale, run, steps_run

from cganuc_tf.errors import UserError
from cganuc_tf.pipelines import digests, orchestrator

ALL_STEPS = ["ingest", "baseline", "train", "evaluate"]


def test_an_unchanged_run_reuses_every_step(data, out, caplog):
    caplog.set_level(logging.INFO, logger="cganuc_tf")
    first, second = run(data, out), run(data, out)
    assert (steps_run(first), steps_run(second)) == (ALL_STEPS, [])
    assert (second.run_id, second.folder, second.passed) == (2, out, True)
    assert all(f"train: {event}" in caplog.text for event in ("started", "finished", "reused"))


def test_a_parameter_reruns_its_step_and_what_follows(data, out):
    run(data, out)
    assert steps_run(run(data, out, scale=2)) == ["train", "evaluate"]
    assert steps_run(run(data, out, scale=1)) == []
    assert published_scale(out) == 1


def test_one_byte_reruns_everything_even_if_ingest_ignores_it(data, out):
    run(data, out)
    data.write_text("1,2,3 ")
    assert steps_run(run(data, out)) == ALL_STEPS


def test_a_source_may_move_but_not_change_its_extension(data, out):
    run(data, out)
    moved = data.rename(data.with_name("other.csv"))
    assert steps_run(run(moved, out)) == []
    assert steps_run(run(moved.rename(moved.with_suffix(".tsv")), out)) == ALL_STEPS


def test_a_source_folder_counts_names_and_contents_but_not_outputs(data):
    folder, out = data.parent, data.parent / "out"
    (folder / "loop").symlink_to(folder)
    run(folder, out)
    assert steps_run(run(folder, out)) == []
    data.rename(folder / "renamed.csv")
    assert steps_run(run(folder, out)) == ALL_STEPS


def test_a_missing_source_leaves_nothing_behind(tmp_path, out):
    with pytest.raises(UserError, match=r"no file or folder at .*absent.csv"):
        run(tmp_path / "absent.csv", out)
    assert not out.exists()


def test_a_source_edited_while_it_is_read_is_not_cached(data, out, monkeypatch):
    build_outputs = orchestrator.build_outputs
    with monkeypatch.context() as patch:
        patch.setattr(orchestrator, "build_outputs", lambda *args: data.write_text("9") and build_outputs(*args))
        with pytest.raises(UserError, match="changed while step 'ingest'"):
            run(data, out)
    data.write_text("1,2,3\n")
    assert steps_run(run(data, out)) == ALL_STEPS


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "model/weights").write_text("7"),
        lambda folder: (folder / "model/extra").write_text(""),
        lambda folder: (folder / "digests.json").write_text("{"),
        lambda folder: shutil.rmtree(folder / "logs"),
    ],
)
def test_a_damaged_artifact_is_rebuilt(data, out, damage, caplog):
    damage(out / ".cganuc/artifacts" / run(data, out).steps["train"].key)
    assert steps_run(run(data, out)) == ["train"]
    assert published_scale(out) == 1
    assert "train: its cached outputs are damaged" in caplog.text


def test_new_code_reruns_everything(data, out, tmp_path, monkeypatch):
    module = Path(shutil.copy(toy_pipeline.__file__, tmp_path))
    run(data, out)
    assert steps_run(runpy.run_path(module)["run"](data, out)) == []
    module.write_text(module.read_text() + "# edited\n")
    assert steps_run(runpy.run_path(module)["run"](data, out)) == ALL_STEPS
    monkeypatch.setattr(orchestrator, "package_digest", lambda: "upgraded")
    assert steps_run(run(data, out)) == ALL_STEPS


def test_the_package_digest_follows_files_and_library_versions(tmp_path, monkeypatch):
    (tmp_path / "toy_package").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(digests, "PACKAGES", ["toy_package"])
    monkeypatch.setattr(digests, "LIBRARIES", ["filelock", "not-installed"])
    original = digests.package_digest()
    assert digests.package_digest() == original
    (tmp_path / "toy_package/losses.py").write_text("")
    edited = digests.package_digest()
    monkeypatch.setattr(digests.metadata, "version", lambda _: "0.0")
    assert len({original, edited, digests.package_digest()}) == 3


def test_the_machinery_imports_no_heavy_library(data, out):
    script = (
        "import sys, toy_pipeline, cganuc_tf.pipelines.runs_command; toy_pipeline.run(*sys.argv[1:]);"
        "print({'tensorflow', 'keras', 'pandas', 'numpy'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, data, out], cwd=Path(__file__).parent)
    assert printed.strip() == b"set()"


def test_editing_a_module_that_a_component_imports_changes_its_digest(tmp_path, monkeypatch):
    (tmp_path / "toy_helpers").mkdir()
    (tmp_path / "toy_helpers/__init__.py").write_text("from . import constants")
    (tmp_path / "toy_steps.py").write_text(
        "from cganuc_tf.components.spec import Artifact, Output, component\n"
        "@component\n"
        "def write(result: Output[Artifact]) -> None:\n"
        "    import toy_helpers\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    write, results = import_module("toy_steps").write, []
    for name, value in [("toy_helpers/constants.py", 1), ("unrelated.py", 1), ("toy_helpers/constants.py", 2)]:
        (tmp_path / name).write_text(f"SCALE = {value}")
        results.append(digests.component_digest(write))
    assert results[0] == results[1] != results[2]
