"""A user's own pipeline, with lists, two sources, nested settings and names that Kubeflow would refuse."""

import json
from dataclasses import dataclass, field

from cganuc_tf.components.spec import Artifact, Input, Inputs, Output, Source, component
from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.graph import Pipeline, Step


class Text(Artifact):
    """A folder that holds `text`."""


@dataclass(frozen=True, slots=True)
class Case:
    upper: bool = True
    widths: tuple[int, ...] = (2**60 + 1, 2)


@dataclass(frozen=True)
class Style:
    case: Case = Case()
    marks: dict[str, list[float]] = field(default_factory=lambda: {"tuple": [1.0, 1e-9, float("inf")]})
    title: str | None = 'Größe "$HOME" `x`\n'


@component
def read(source: Input[Source], call: Output[Text]) -> None:
    path = source.path / "inner.txt" if source.path.is_dir() else source.path
    if not path.read_text():
        raise UserError(f"{path.name} is empty.")
    (call.path / "text").write_text(path.read_text() + path.suffix)


@component
def join(parts: Inputs[Text], none: Inputs[Source], word: Output[Text], scores: Output[Artifact], style: Style) -> None:
    assert none == [] and {type(part) for part in parts} == {Text}
    (word.path / "text").write_text("|".join((part.path / "text").read_text() for part in parts))
    (word.path / "style").write_text(ascii(style))
    (scores.path / "metrics.json").write_text(json.dumps({"verdict": {"passed": False, "reasons": ["too short"]}}))


def build(file, folder):
    first, second = Step("1st part", read, source=Source(file)), Step("import", read, source=Source(folder))
    parts = [second.output("call"), *[first.output("call")] * 10, second.output("call")]
    joined = Step("publish", join, parts=parts, none=[], style=Style())
    publish = {"all/word": joined.output("word"), "all/first.txt": first.output("call") / "text"}
    return Pipeline("Spelling Bee", [joined, first, second], publish, joined.output("scores") / "metrics.json")
