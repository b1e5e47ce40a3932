"""Turns a `Pipeline` into a Kubeflow pipeline: an importer for each source, and a task for each step."""

import keyword
import re
import runpy
import tempfile
from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any, NamedTuple

from kfp import dsl

from cganuc_tf.components.artifact_types import KnownPrices, MarketData, Model, PriceData, SavedModel, TableData
from cganuc_tf.components.images import ImageData
from cganuc_tf.components.spec import Artifact, Source
from cganuc_tf.pipelines.graph import Pipeline, Step, StepOutput, check_pipeline, in_dependency_order
from cganuc_tf.pipelines.kubeflow_task import describe_call, publish

# Kubeflow has a fixed set of artifact types. Ours are checked before compiling, and named in each output's metadata.
KUBEFLOW_TYPES = {
    "Model": (Model, SavedModel),
    "Dataset": (Source, PriceData, MarketData, KnownPrices, TableData, ImageData),
}

# kfp reads a task's interface from a function's source, and copies that source into the package.
_TASK_SOURCE = """
from kfp.dsl import Artifact, Dataset, Input, Model, Output

def {name}({arguments}, call: str):
    from cganuc_tf.pipelines.kubeflow_task import run_call
    run_call(call, {artifacts})
"""


class Delivered(NamedTuple):
    """A run's folder of published files, and whether it passed its verdict."""

    published: dsl.Artifact
    passed: bool


def to_kubeflow(
    pipeline: Pipeline, image: str, configure: Callable[[str, dsl.PipelineTask], object] | None = None
) -> Any:
    """Returns a kfp pipeline, to compile, to run with `kfp.local`, or to use inside another.

    Its parameters are the keys of `source_parameters`, and its outputs are those of `Delivered`.

    Args:
        pipeline: What to convert.
        image: The container image of every task. It holds this package, kfp and the modules of the components.
        configure: Called with each step's name and task, to ask for memory, accelerators or retries.

    Raises:
        UserError: The pipeline is faulty, or a container could not import one of its components or settings.
    """
    check_pipeline(pipeline)
    sources, publishing = source_parameters(pipeline), _publishing_step(pipeline)
    as_component = dsl.component(base_image=image, install_kfp_package=False)

    def wire(*uris: Any) -> Delivered:
        channels: dict[Path | StepOutput, Any] = {}
        for (name, path), uri in zip(sources.items(), uris, strict=True):
            # Otherwise new content under an old URI would pass for the old content.
            channels[path] = dsl.importer(uri, dsl.Dataset, reimport=True).set_display_name(name).output
        for step in [*in_dependency_order(pipeline.steps), publishing]:
            ports = _identifiers([*step.inputs, *step.component.outputs], taken={"call", "run_call"})
            feeds = {
                ports[name]: channels[feed.path.absolute() if isinstance(feed, Source) else feed]
                for name, feed in step.inputs.items()
            }
            with tempfile.TemporaryDirectory() as folder:
                task = as_component(_task_function(step, ports, Path(folder)))(**feeds, call=describe_call(step))
            # Kubeflow's cache knows an image by its name, and would miss a change of code.
            task.set_display_name(step.name).set_caching_options(False)
            if configure:
                configure(step.name, task)
            channels |= {step.output(name): task.outputs[ports[name]] for name in step.component.outputs}
        published = channels[publishing.output("published")]
        judged = pipeline.verdict
        asked = {} if judged is None else {"step": judged.step.name, "file": str(judged.inner_path)}
        task = as_component(verdict)(scores=published if judged is None else channels[_whole(judged)], **asked)
        return Delivered(published, task.set_caching_options(False).output)

    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, annotation=str) for name in sources]
    wire.__signature__ = Signature(parameters, return_annotation=Delivered)  # type: ignore[attr-defined]
    return dsl.pipeline(wire, name=f"cganuc-{_identifier(pipeline.name)}", display_name=pipeline.name)


def source_parameters(pipeline: Pipeline) -> dict[str, Path]:
    """The run's parameter for each of the user's files and folders, named after the first step and input to use it."""
    first_uses: dict[Path, str] = {}
    for step in in_dependency_order(pipeline.steps):
        for name, feed in step.inputs.items():
            if isinstance(feed, Source):
                first_uses.setdefault(feed.path.absolute(), f"{step.name}.{name}")
    return dict(zip(_identifiers(first_uses.values()).values(), first_uses, strict=True))


def verdict(scores: dsl.Input[dsl.Artifact], step: str = "", file: str = "") -> bool:
    """Whether the run passed. With no step to judge it, a run that finishes has."""
    from pathlib import Path

    from cganuc_tf.pipelines.delivery import read_metrics

    return not step or read_metrics(Path(scores.path, file), step)["verdict"]["passed"]


def _publishing_step(pipeline: Pipeline) -> Step:
    # It reads the last step too, so that it has something to wait for in a pipeline that publishes nothing.
    last = in_dependency_order(pipeline.steps)[-1]
    ends = [*map(_whole, pipeline.publish.values()), last.output(next(iter(last.component.outputs)))]
    artifacts = list(dict.fromkeys(ends))
    layout = {
        path: (artifacts.index(_whole(output)), str(output.inner_path), output.step.name)
        for path, output in pipeline.publish.items()
    }
    return Step("publish", publish, artifacts=artifacts, layout=layout)


def _whole(output: StepOutput) -> StepOutput:
    return output.step.output(output.name)


def _task_function(step: Step, ports: Mapping[str, str], folder: Path) -> Callable[..., None]:
    """A function with an argument for each artifact of the step; Kubeflow cannot gather tasks' outputs in a list."""
    inputs = {name: Source if isinstance(feed, Source) else feed.kind for name, feed in step.inputs.items()}
    arguments = [
        f"{ports[name]}: {direction}[{_kubeflow_type(kind)}]"
        for direction, kinds in (("Input", inputs), ("Output", step.component.outputs))
        for name, kind in kinds.items()
    ]
    artifacts = "{" + ", ".join(f"{name!r}: {port}" for name, port in ports.items()) + "}"
    name, file = _identifier(step.name), folder / "task.py"
    file.write_text(_TASK_SOURCE.format(name=name, arguments=", ".join(arguments), artifacts=artifacts), "utf-8")
    return runpy.run_path(str(file))[name]


def _kubeflow_type(kind: type[Artifact]) -> str:
    return next((name for name, kinds in KUBEFLOW_TYPES.items() if issubclass(kind, kinds)), "Artifact")


def _identifier(name: str) -> str:
    """A name that both Python and Kubeflow accept."""
    plain = "_".join(re.findall("[a-z0-9]+", name.lower()))
    return plain if plain.isidentifier() and not keyword.iskeyword(plain) else f"the_{plain}".rstrip("_")


def _identifiers(names: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    chosen: dict[str, str] = {}
    for name in names:
        identifier = _identifier(name)
        while identifier in (*taken, *chosen.values()):
            identifier += "_2"
        chosen[name] = identifier
    return chosen
