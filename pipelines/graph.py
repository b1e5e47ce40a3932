"""Steps, pipelines, and the rules that a pipeline must meet before anything runs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from types import MappingProxyType
from typing import Any

from cganuc_tf.components.spec import Artifact, Component, Source
from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.parameters import find_mismatch

RUN_RECORD = "run.json"


class Step:
    """One use of a component.

    Arguments are fixed at construction and can only name earlier steps, so no cycle can be written.

    Args:
        name: Unique within the pipeline.
        component: A function decorated with `@component`.
        **arguments: A `Source` or another step's output for each input, or a list of them; a value for each
            parameter.
    """

    def __init__(self, name: str, component: Component, /, **arguments: Any) -> None:
        if not isinstance(component, Component):
            raise UserError(f"Step '{name}' was given {component!r}. Decorate the function with @component.")
        self.name = name
        self.component = component
        self.arguments = MappingProxyType(component.defaults | arguments)

    @property
    def inputs(self) -> dict[str, Source | StepOutput]:
        """What feeds each of the component's inputs; those of a list are named `name[0]`, `name[1]` and so on."""
        feeds: dict[str, Source | StepOutput] = {}
        for name in self.component.inputs:
            if name in self.component.lists:
                feeds |= {f"{name}[{index}]": feed for index, feed in enumerate(self.arguments[name])}
            else:
                feeds[name] = self.arguments[name]
        return feeds

    @property
    def parameters(self) -> dict[str, Any]:
        """The value of each of the component's parameters, defaults included."""
        return {name: self.arguments[name] for name in self.component.parameters}

    def output(self, name: str) -> StepOutput:
        """Refers to one of this step's outputs, to feed another step or to publish."""
        if name not in self.component.outputs:
            choices = ", ".join(self.component.outputs)
            raise UserError(f"Step '{self.name}' has no output '{name}'. Choose from: {choices}.")
        return StepOutput(self, name)


@dataclass(frozen=True, repr=False)
class StepOutput:
    """An artifact that a step will write. `output / "file"` refers to something inside it."""

    step: Step
    name: str
    inner_path: PurePosixPath = field(default_factory=PurePosixPath)

    @property
    def kind(self) -> type[Artifact]:
        """The artifact's declared type."""
        return self.step.component.outputs[self.name]

    def __truediv__(self, inner_path: str) -> StepOutput:
        return replace(self, inner_path=self.inner_path / inner_path)

    def __repr__(self) -> str:
        return str(f"{self.step.name}.{self.name}" / self.inner_path)


@dataclass(frozen=True)
class Pipeline:
    """Steps, and what a run delivers from them.

    Attributes:
        name: Shown in the list of runs.
        steps: In any order.
        publish: For each path in the output folder, the artifact, or the part of one, to put there.
        verdict: A JSON file with `{"verdict": {"passed": bool, "reasons": [...]}}`. Without one, every
            run that finishes has passed.
    """

    name: str
    steps: Sequence[Step]
    publish: Mapping[str, StepOutput] = field(default_factory=dict)
    verdict: StepOutput | None = None


def check_pipeline(pipeline: Pipeline) -> None:
    """Raises a UserError that lists every rule the pipeline breaks."""
    rules = (
        _duplicate_names,
        _missing_arguments,
        _unknown_arguments,
        _mistyped_inputs,
        _unlisted_inputs,
        _mistyped_parameters,
        _mistyped_deliveries,
        _steps_outside,
        _unusable_published_paths,
        _overlapping_published_paths,
    )
    if faults := [fault for rule in rules for fault in rule(pipeline)]:
        raise UserError("\n  ".join([f"Pipeline '{pipeline.name}' cannot run:", *faults]))


def in_dependency_order(steps: Iterable[Step]) -> list[Step]:
    """Returns the steps in the order given, except that each comes after those it reads from."""
    ordered: list[Step] = []

    def add(step: Step) -> None:
        if step not in ordered:
            for feed in step.inputs.values():
                if isinstance(feed, StepOutput):
                    add(feed.step)
            ordered.append(step)

    for step in steps:
        add(step)
    return ordered


def _duplicate_names(pipeline: Pipeline) -> Iterator[str]:
    for name, count in Counter(step.name for step in pipeline.steps).items():
        if count > 1:
            yield f"{count} steps are named '{name}'. Give each its own name."


def _missing_arguments(pipeline: Pipeline) -> Iterator[str]:
    for step in pipeline.steps:
        for name in _accepted_arguments(step):
            if name not in step.arguments:
                yield f"Step '{step.name}' lacks '{name}'. Pass {name}=... to the step."


def _unknown_arguments(pipeline: Pipeline) -> Iterator[str]:
    for step, name, _ in _arguments(pipeline):
        if name not in (accepted := _accepted_arguments(step)):
            yield f"Step '{step.name}' takes no '{name}'. Remove it, or use one of: {', '.join(accepted)}."


def _mistyped_inputs(pipeline: Pipeline) -> Iterator[str]:
    for step, name, feed in _arguments(pipeline):
        if (expected := step.component.inputs.get(name)) is None:
            continue
        is_output = isinstance(feed, StepOutput) and not feed.inner_path.parts
        kind = feed.kind if is_output else type(feed)
        if not (is_output or isinstance(feed, Source)) or not issubclass(kind, expected):
            remedy = "Source(path)" if issubclass(expected, Source) else "a step's whole output of that type"
            yield (
                f"Step '{step.name}' needs a {expected.__name__} for '{name}', "
                f"not {feed!r} ({kind.__name__}). Pass {remedy}."
            )


def _unlisted_inputs(pipeline: Pipeline) -> Iterator[str]:
    for step in pipeline.steps:
        for name in sorted(step.component.lists):
            if not isinstance(step.arguments.get(name, []), list):
                yield f"Step '{step.name}' needs a list for '{name}'. Put its input in brackets."


def _mistyped_parameters(pipeline: Pipeline) -> Iterator[str]:
    for step, name, value in _arguments(pipeline):
        annotations = step.component.parameters
        if name in annotations and (mismatch := find_mismatch(value, annotations[name], name)):
            yield f"Step '{step.name}': {mismatch}."


def _mistyped_deliveries(pipeline: Pipeline) -> Iterator[str]:
    for user, value in _deliveries(pipeline):
        if not isinstance(value, StepOutput):
            yield f"{user} is {value!r}. Pass step.output(name), or a path inside it."


def _steps_outside(pipeline: Pipeline) -> Iterator[str]:
    uses = [(f"Step '{step.name}'", value) for step, _, value in _arguments(pipeline)]
    for user, value in [*uses, *_deliveries(pipeline)]:
        if isinstance(value, StepOutput) and value.step not in pipeline.steps:
            yield f"{user} uses step '{value.step.name}', which is not in the pipeline. Add it to the steps."


def _unusable_published_paths(pipeline: Pipeline) -> Iterator[str]:
    for path in pipeline.publish:
        parts = path.split("/")
        if parts[0] == RUN_RECORD or any(not part or part.startswith(".") for part in parts):
            yield f"Cannot publish '{path}'. Use a relative, visible path other than {RUN_RECORD}."


def _overlapping_published_paths(pipeline: Pipeline) -> Iterator[str]:
    for path in pipeline.publish:
        for folder in map(str, PurePosixPath(path).parents):
            if folder in pipeline.publish:
                yield f"Published '{path}' lies inside published '{folder}'. Put them side by side."


def _accepted_arguments(step: Step) -> list[str]:
    return [*step.component.inputs, *step.component.parameters]


def _arguments(pipeline: Pipeline) -> list[tuple[Step, str, Any]]:
    return [
        (step, name, value)
        for step in pipeline.steps
        for name, given in step.arguments.items()
        for value in (given if name in step.component.lists and isinstance(given, list) else [given])
    ]


def _deliveries(pipeline: Pipeline) -> list[tuple[str, Any]]:
    published = [(f"Published '{path}'", output) for path, output in pipeline.publish.items()]
    return published if pipeline.verdict is None else [*published, ("The verdict", pipeline.verdict)]
