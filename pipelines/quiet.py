"""Keeps TensorFlow's start-up noise off the terminal, without importing it before it is needed."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any


def quieten_tensorflow() -> None:
    """Errors still show. Setting TF_CPP_MIN_LOG_LEVEL to 0 brings back the rest."""
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "0":
        return
    for noisy in ("tensorflow", "absl"):
        logging.getLogger(noisy).addFilter(lambda record: record.levelno >= logging.ERROR)
    if "tensorflow" not in sys.modules and _QuietFinder not in sys.meta_path:
        sys.meta_path.insert(0, _QuietFinder)


class _QuietFinder:
    """TensorFlow's libraries write banners as they load, before they read any setting."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "tensorflow" else None
        if spec and spec.origin:
            spec.loader = _QuietLoader(name, spec.origin)
        return spec


class _QuietLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        with _holding_back_errors():
            super().exec_module(module)


@contextmanager
def _holding_back_errors() -> Iterator[None]:
    """Shows what the process writes to standard error only if the block fails."""
    terminal = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(terminal, held.read())
            raise
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)
