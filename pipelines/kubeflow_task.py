"""A step as text that a container can run: the compiler calls `describe_call`, and the container `run_call`."""

import json
import pkgutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from cganuc_tf.components.spec import Artifact, Component, Inputs, Output, component
from cganuc_tf.errors import UserError, translate_resource_errors
from cganuc_tf.pipelines.cli import set_up_process
from cganuc_tf.pipelines.delivery import check_written, copy_published
from cganuc_tf.pipelines.graph import Step


@component
def publish(
    artifacts: Inputs[Artifact], published: Output[Artifact], *, layout: dict[str, tuple[int, str, str]]
) -> None:
    """`layout` gives each published path's place in `artifacts`, its path inside that one, and the step behind it."""
    files = {path: check_written(artifacts[place].path / inner, step) for path, (place, inner, step) in layout.items()}
    copy_published(files, published.path)


def describe_call(step: Step) -> str:
    """JSON that names the step's component and holds its parameters exactly."""
    parameters = {name: _encoded(value) for name, value in step.parameters.items()}
    return json.dumps({"component": _import_name(step.component.function), "parameters": parameters})


def run_call(call: str, artifacts: Mapping[str, Any]) -> None:
    """Runs what `describe_call` described, on kfp's artifacts under the names of `Step.inputs` and the outputs."""
    set_up_process()
    described = json.loads(call)
    declared = component(_imported(described["component"]))
    arguments: dict[str, Any] = {name: _decoded(value) for name, value in described["parameters"].items()}
    arguments |= declared.artifacts({name: each.path for name, each in artifacts.items()})
    for name, kind in declared.outputs.items():
        Path(artifacts[name].path).mkdir(exist_ok=True)
        artifacts[name].metadata["cganuc_type"] = kind.__name__
    try:
        with translate_resource_errors():
            declared(**arguments)
    except UserError as error:
        raise SystemExit(f"cganuc: {error}") from None


def _import_name(definition: Any) -> str:
    name = f"{definition.__module__}:{definition.__qualname__}"
    with suppress(ImportError, AttributeError, ValueError):
        if definition.__module__ != "__main__" and _imported(name) is definition:
            return name
    raise UserError(
        f"A container could not import {name}. Define it at the top level of a module other than the script "
        "that you run, and install that module in the image."
    )


def _imported(name: str) -> Any:
    found = pkgutil.resolve_name(name)
    return found.function if isinstance(found, Component) else found


def _encoded(value: Any) -> Any:
    """Tags what JSON would lose: which sequences are tuples, and which mappings are dataclasses."""
    if is_dataclass(value):
        return {_import_name(type(value)): {each.name: _encoded(getattr(value, each.name)) for each in fields(value)}}
    if isinstance(value, dict):
        return {"dict": {key: _encoded(item) for key, item in value.items()}}
    if isinstance(value, tuple):
        return {"tuple": [_encoded(item) for item in value]}
    return [_encoded(item) for item in value] if isinstance(value, list) else value


def _decoded(value: Any) -> Any:
    if not isinstance(value, dict):
        return [_decoded(item) for item in value] if isinstance(value, list) else value
    ((tag, content),) = value.items()
    if tag == "tuple":
        return tuple(_decoded(content))
    items = {key: _decoded(item) for key, item in content.items()}
    if tag == "dict":
        return items
    # Settings were checked when they were made, perhaps against files that only that machine has.
    settings = object.__new__(_imported(tag))
    for name, item in items.items():
        object.__setattr__(settings, name, item)
    return settings
