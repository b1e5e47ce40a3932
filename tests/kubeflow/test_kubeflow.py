import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import spelling_pipeline
from command_line import cganuc

from cganuc_tf import load
from cganuc_tf.components.spec import Artifact, Output, Source, component
from cganuc_tf.errors import UserError
from cganuc_tf.pipelines import run_command
from cganuc_tf.pipelines.graph import Pipeline, Step, StepOutput
from cganuc_tf.pipelines.orchestrator import run_pipeline

pytest.importorskip("kfp")

import yaml
from kfp import components, local

from cganuc_tf.pipelines.kubeflow import source_parameters, to_kubeflow

ROOT = Path(__file__).parents[2]
IMAGE = "python-with-cganuc"


@pytest.fixture(autouse=True)
def subprocess_runner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(__file__).parent), str(tmp_path)]))
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root="root", workspace_root="workspace")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_users_pipeline_delivers_what_it_does_locally(tmp_path):
    Path("folder").mkdir()
    Path("folder/inner.txt").write_text("b")
    Path("my file.tsv").write_text("a")
    pipeline = spelling_pipeline.build("my file.tsv", "folder")
    uris = {name: str(path) for name, path in source_parameters(pipeline).items()}
    assert uris == {"import_source": str(tmp_path / "folder"), "the_1st_part_source": str(tmp_path / "my file.tsv")}

    outputs = to_kubeflow(pipeline, IMAGE)(**uris).outputs
    expected, published = run_pipeline(pipeline, "out"), Path(outputs["published"].path)
    assert contents(published / "all") == contents(expected.folder / "all")
    assert (published / "all/word/text").read_text() == "|".join(["b.txt", *["a.tsv"] * 10, "b.txt"])
    assert outputs["passed"] is expected.passed is False


def test_a_users_mistake_stops_the_run_with_its_message(capsys):
    Path("empty.txt").touch()
    pipeline = Pipeline("one", [Step("read", spelling_pipeline.read, source=Source("empty.txt"))])
    converted = to_kubeflow(pipeline, IMAGE)
    with pytest.raises(RuntimeError, match="FAILURE"):
        converted(read_source="empty.txt")
    said = capsys.readouterr().out
    assert "cganuc: empty.txt is empty." in said and "Traceback" not in said
    assert converted(read_source=__file__).outputs["passed"] is True


def test_a_compiled_table_pipeline_gives_the_local_runners_results():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.normal(size=120), "town": rng.choice(["north", "south"], 120)})
    table.assign(price=3 * table["size"] + rng.normal(size=120)).to_csv("homes.csv", index=False)
    flags = "--data homes.csv --target price --seed 3 --feature_members 3 --feature_epochs 5 --gan_epochs 1 --draws 50"
    for runner, more in (("kubeflow", ["--image", IMAGE, "--out", "compiled"]), ("local", [])):
        subprocess.run([sys.executable, ROOT / f"pipelines/{runner}_runner.py", *flags.split(), *more], check=True)

    # As on a cluster, the data is no longer where it was at compile time.
    Path("bucket").mkdir()
    uri = str(Path("homes.csv").rename("bucket/homes.csv").absolute())
    outputs = components.load_component_from_file("compiled/pipeline.yaml")(ingest_source=uri).outputs
    published, expected = Path(outputs["published"].path), Path("out")
    assert {path.name for path in expected.iterdir() if not (published / path.name).exists()} == {".cganuc", "run.json"}
    for name in ("predictions.csv", "metrics.json", "schema.json"):
        assert (published / name).read_text() == (expected / name).read_text()
    assert outputs["passed"] == json.loads((expected / "metrics.json").read_text())["verdict"]["passed"]
    np.testing.assert_array_equal(load(published).predict(table), load(expected).predict(table))


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--weights equal",
        "--data data.csv --target y --conformal 0.9",
        "--pipeline image",
        "--data . --backbone own.keras",
    ],
)
def test_every_pipeline_compiles_to_the_graph_that_run_would_run(flags, monkeypatch):
    Path("own.keras").touch()
    planned = []
    monkeypatch.setattr(run_command, "launch", lambda pipeline, *_: planned.append(pipeline))
    monkeypatch.setattr(run_command, "print_run", lambda _: None)
    assert cganuc("run", *flags.split()) == cganuc("kubeflow", "--image", IMAGE, *flags.split()) == 0

    (pipeline,), package = planned, yaml.safe_load(Path("out/pipeline.yaml").read_text())
    tasks = package["root"]["dag"]["tasks"]
    shown = {key: task["taskInfo"]["name"] for key, task in tasks.items()}
    reads = {shown[key]: {shown[each] for each in task.get("dependentTasks", [])} for key, task in tasks.items()}
    parameters = {path: name for name, path in source_parameters(pipeline).items()}
    assert set(reads) == {*(step.name for step in pipeline.steps), *parameters.values(), "publish", "verdict"}
    for step in pipeline.steps:
        assert reads[step.name] == {
            feed.step.name if isinstance(feed, StepOutput) else parameters[feed.path.absolute()]
            for feed in step.inputs.values()
        }
    export = package["components"]["comp-export"]
    assert export["inputDefinitions"]["artifacts"]["model"]["artifactType"]["schemaTitle"] == "system.Model"
    assert not any(task["cachingOptions"] for key, task in tasks.items() if not key.startswith("importer"))


def test_a_component_that_no_container_could_import_is_refused():
    @component
    def inner(out: Output[Artifact]) -> None:
        (out.path / "file").touch()

    with pytest.raises(UserError, match=r"could not import .*inner"):
        to_kubeflow(Pipeline("one", [Step("inner", inner)]), IMAGE)


def test_the_command_explains_mistakes_and_spares_a_users_file(capsys):
    Path("pipeline.yaml").write_text("mine")
    assert cganuc("kubeflow") == cganuc("kubeflow", "--image", IMAGE, "--out", ".") == 2
    assert cganuc("kubeflow", "--image", IMAGE, "--all_gpus") == 2
    said = capsys.readouterr().err
    assert "with --image" in said and "one device" in said
    assert "will not be replaced" in said and Path("pipeline.yaml").read_text() == "mine"


def test_the_command_replaces_its_own_package_and_no_other_kfp_pipeline():
    command = ("kubeflow", "--image", IMAGE, "--out", ".")
    assert cganuc(*command) == cganuc(*command) == 0
    foreign = "# PIPELINE DEFINITION\n# Name: my-pipeline\n"
    Path("pipeline.yaml").write_text(foreign)
    assert cganuc(*command) == 2 and Path("pipeline.yaml").read_text() == foreign


def test_the_manuals_examples_run(monkeypatch, tmp_path):
    def examples(page):
        return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)

    Path("smoothing_steps.py").write_text(examples("pipelines.md")[0].partition("\nresult = ")[0])
    monkeypatch.syspath_prepend(tmp_path)
    names = {}
    for example in examples("kubeflow.md"):
        exec(example, names)
    assert json.loads(Path(names["outputs"]["published"].path, "averages.json").read_text()) == [101, 103, 106]
    executors = yaml.safe_load(Path("smoothing.yaml").read_text())["deploymentSpec"]["executors"]
    assert executors["exec-smooth"]["container"]["resources"]["resourceMemoryLimit"] == "8G"
