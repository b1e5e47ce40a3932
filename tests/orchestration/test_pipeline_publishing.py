import shutil
from dataclasses import replace

import pytest
import toy_pipeline
from toy_pipeline import build, published_scale, run, steps_run

from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.orchestrator import run_pipeline


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_folder_is_assembled_from_several_artifacts(data, out):
    run(data, out)
    assert names_in(out) == [".cganuc", "model", "report.html", "run.json", "tensorboard"]
    assert names_in(out / "tensorboard") == ["baseline", "gan"]


def test_edited_and_deleted_outputs_are_restored(data, out):
    run(data, out)
    (out / "model/weights").write_text("7")
    (out / "run.json").write_text("")
    (out / "tensorboard/gan/events").unlink()
    (out / "report.html").unlink()
    assert steps_run(run(data, out)) == []
    assert published_scale(out) == 1


@pytest.mark.parametrize(
    "relocate",
    [shutil.move, shutil.copytree, lambda old, new: shutil.copytree(old, new, symlinks=True)],
    ids=["move", "copy following links", "copy keeping links"],
)
def test_the_output_folder_can_be_relocated(data, out, relocate):
    run(data, out)
    elsewhere = out.with_name("elsewhere")
    relocate(out, elsewhere)
    shutil.rmtree(out, ignore_errors=True)
    assert published_scale(elsewhere) == 1
    assert run(data, elsewhere, scale=-1).kept_apart
    assert published_scale(elsewhere) == 1
    assert steps_run(run(data, elsewhere, scale=2)) == ["train", "evaluate"]
    assert published_scale(elsewhere) == 2


@pytest.mark.parametrize("name", ["model/mine.txt", "report.html", "run.json"])
def test_a_users_own_file_is_refused_before_any_step(data, out, name):
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("mine")
    with pytest.raises(UserError, match="will not be replaced"):
        run(data, out)
    assert (out / name).read_text() == "mine"
    assert names_in(out / ".cganuc/artifacts") == []


def test_a_users_file_that_appears_during_the_run_is_kept(data, out, monkeypatch):
    run(data, out)

    def replace_report():
        (out / "report.html").unlink()
        (out / "report.html").write_text("mine")

    monkeypatch.setattr(toy_pipeline, "during_training", replace_report)
    with pytest.raises(UserError, match=r"report.html is not a file that cganuc wrote"):
        run(data, out, scale=2)
    assert [(out / name).read_text() for name in ("report.html", "model/weights")] == ["mine", "1"]


def test_only_our_names_go_when_no_longer_published(data, out):
    run(data, out)
    (out / "notes").symlink_to("nowhere")
    pipeline = build(data)
    run_pipeline(replace(pipeline, publish={"report.html": pipeline.publish["report.html"]}), out)
    assert names_in(out) == [".cganuc", "notes", "report.html", "run.json"]


def test_a_rejected_run_replaces_only_a_rejected_one(data, out):
    for scale in (-1, -2):
        result = run(data, out, scale)
        assert (result.passed, result.reasons, result.folder) == (False, ["negative"], out)
        assert published_scale(out) == scale
    run(data, out, scale=3)
    for scale in (-4, -5):
        result = run(data, out, scale)
        assert result.kept_apart
        assert (published_scale(out), published_scale(result.folder)) == (3, scale)


def test_an_output_folder_that_is_a_file_is_refused(data):
    with pytest.raises(UserError, match="Cannot write in"):
        run(data, data)
