import csv
import io

import pandas as pd
import pytest

from cganuc_tf.data.spreadsheet import write_csv


def written(frame):
    stream = io.StringIO(newline="")
    write_csv(frame, stream)
    stream.seek(0)
    return list(csv.reader(stream))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "\r=1"])
@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_formulas_stay_text(text, dtype):
    (header,), (cell,) = written(pd.DataFrame({text: pd.Series([text], dtype=dtype)}))
    assert header == cell
    assert cell.startswith("'")


def test_a_formula_cannot_start_after_another_separator():
    assert written(pd.DataFrame({"x": ["a;=1+1"]}))[1] == ["a;'=1+1"]


def test_numbers_and_plain_text_are_unchanged(tmp_path):
    frame = pd.DataFrame({"x": [-1.5, None], "label": ["-1", "Größe, groß"], "mixed": [-2, None]}, dtype=object)
    write_csv(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8") == 'x,label,mixed\n-1.5,-1,-2\n,"Größe, groß",\n'
