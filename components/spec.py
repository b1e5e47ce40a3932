"""How a component declares its inputs, outputs and parameters."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar, get_args, get_origin, get_type_hints

from cganuc_tf.errors import UserError


class Artifact:
    """A folder that one step writes and later steps read. Subclass it to name a kind of content.

    Attributes:
        known_by_content: Whether later steps are reused whenever its bytes are the same, however it was made.
    """

    known_by_content: ClassVar[bool] = False

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"


class Source(Artifact):
    """A user's file or folder. The cache knows it by its content and extension, not its location."""


_Kind = TypeVar("_Kind", bound=Artifact)

Input = Annotated[_Kind, "input"]
Inputs = Annotated[list[_Kind], "input", "list"]
Output = Annotated[_Kind, "output"]


@dataclass(frozen=True)
class Component[**Arguments]:
    """A function and what its signature declares. Calling it calls the function.

    Attributes:
        function: Does the work.
        inputs: The artifact type of each input.
        outputs: The artifact type of each output.
        parameters: The annotation of each other argument.
        defaults: The default of each parameter that has one.
        lists: The inputs that take a list of artifacts.
    """

    function: Callable[Arguments, None]
    inputs: dict[str, type[Artifact]]
    outputs: dict[str, type[Artifact]]
    parameters: dict[str, Any]
    defaults: dict[str, Any]
    lists: set[str]

    @property
    def name(self) -> str:
        """The function's name."""
        return self.function.__name__

    def artifacts(self, paths: Mapping[str, str | Path]) -> dict[str, Any]:
        """Its input and output arguments, from the path of each. Those of a list are `name[0]`, `name[1]` and so on."""
        arguments: dict[str, Any] = {}
        for name, kind in (self.inputs | self.outputs).items():
            given = [kind(path) for feed, path in paths.items() if feed.partition("[")[0] == name]
            arguments[name] = given if name in self.lists else given[0]
        return arguments

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        self.function(*args, **kwargs)


def component[**Arguments](function: Callable[Arguments, None]) -> Component[Arguments]:
    """Declares a function as a pipeline component.

    Args:
        function: Reads its `Input[...]` and `Inputs[...]` arguments and fills the empty folders of its
            `Output[...]` arguments. The others are parameters: JSON values or frozen dataclasses of them.

    Raises:
        UserError: An argument lacks a usable annotation, or there is no output.
    """
    declared = Component(function, inputs={}, outputs={}, parameters={}, defaults={}, lists=set())
    annotations = get_type_hints(function, include_extras=True)
    for name, argument in inspect.signature(function).parameters.items():
        where = f"Argument '{name}' of component '{declared.name}'"
        by_keyword = argument.kind in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY)
        if name not in annotations or not by_keyword:
            raise UserError(f"{where} must have a type annotation and be passable by keyword.")
        annotation = annotations[name]
        kind, *marks = get_args(annotation) if get_origin(annotation) is Annotated else (annotation,)
        if "list" in marks:
            (kind,) = get_args(kind)
            declared.lists.add(name)
        is_artifact = isinstance(kind, type) and issubclass(kind, Artifact)
        if is_artifact != ("input" in marks or "output" in marks):
            raise UserError(f"{where} must be Input[X] or Output[X] with X an Artifact, or a parameter.")
        if is_artifact:
            (declared.inputs if "input" in marks else declared.outputs)[name] = kind
        else:
            declared.parameters[name] = kind
            if argument.default is not argument.empty:
                declared.defaults[name] = argument.default
    if not declared.outputs:
        raise UserError(f"Component '{declared.name}' writes nothing. Give it an Output[...] argument.")
    return declared
