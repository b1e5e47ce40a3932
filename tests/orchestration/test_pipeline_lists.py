import pytest

from cganuc_tf.components.spec import Artifact, Input, Inputs, Output, Source, component
from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.graph import Pipeline, Step
from cganuc_tf.pipelines.orchestrator import run_pipeline


class Letter(Artifact):
    known_by_content = True


@component
def pick(source: Input[Source], letter: Output[Letter], *, position: int) -> None:
    (letter.path / "text").write_text(source.path.read_text()[position])


@component
def join(letters: Inputs[Letter], word: Output[Letter]) -> None:
    (word.path / "text").write_text("".join((each.path / "text").read_text() for each in letters))


def spell(folder, text, wrap=list):
    (folder / "source").write_text(text)
    picks = [Step(f"pick-{index}", pick, source=Source(folder / "source"), position=index) for index in range(12)]
    joined = Step("join", join, letters=wrap([step.output("letter") for step in picks]))
    return run_pipeline(
        Pipeline("spelling", [joined, *picks], {"word": joined.output("word") / "text"}), folder / "out"
    )


def test_a_list_keeps_its_order_and_equal_content_is_reused(tmp_path):
    assert (spell(tmp_path, "abcdefghijkl").folder / "word").read_text() == "abcdefghijkl"
    assert spell(tmp_path, "abcdefghijklmn").steps["join"].status == "reused"
    assert spell(tmp_path, "abcdefghijkX").steps["join"].status == "ran"


@pytest.mark.parametrize(
    ("wrap", "message"),
    [(lambda outputs: outputs[0], "needs a list"), (lambda outputs: [*outputs, 3], "needs a Letter")],
)
def test_a_faulty_list_is_refused(tmp_path, wrap, message):
    with pytest.raises(UserError, match=message):
        spell(tmp_path, "abcdefghijkl", wrap)
