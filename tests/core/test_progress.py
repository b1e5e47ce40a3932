import io
import sys

from tqdm import tqdm

from cganuc_tf.training import history


def test_a_pipe_gets_a_few_plain_lines(capsys, monkeypatch):
    monkeypatch.setattr(history, "MIN_SECONDS_BETWEEN_LINES", 0)
    with history.progress_bar("GAN", 5000, show=True) as progress:
        for _ in range(5000):
            progress.update(1)
    lines = capsys.readouterr().err.split("\n")
    assert [line.partition(" in ")[0] for line in lines] == [
        *(f"  GAN: {step:,} of 5,000 steps" for step in range(500, 5001, 500)),
        "",
    ]


def test_a_terminal_gets_a_bar(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    with history.progress_bar("GAN", 10, show=True) as progress:
        assert isinstance(progress, tqdm) and "\r" in terminal.getvalue()
