"""The exception and the warning that users see, and the translation of resource failures into that exception."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

# TensorFlow, HDF5, Arrow, shutil and SQLite each raise their own exception type, so the message is matched.
_REMEDY_BY_MESSAGES = {
    (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "database or disk is full"): (
        "The disk is full, or its quota is exceeded. Free some space, for example with `cganuc runs clean`."
    ),
    (os.strerror(errno.EFBIG),): "A file exceeds the size limit. Raise `ulimit -f`, or use another file system.",
    (os.strerror(errno.EIO), "disk I/O error"): "The disk reported an I/O error. Check it, its quota and `ulimit -f`.",
    (*map(os.strerror, (errno.EACCES, errno.EPERM, errno.EROFS)), "readonly database", "unable to open database"): (
        "Access is denied. Change the permissions, or use another path."
    ),
    (
        *(os.strerror(errno.ENOMEM), "MemoryError", "ResourceExhaustedError", "bad_alloc", "out of memory"),
        *("can't start new thread", "Failed to launch worker thread", "failed to map segment"),
    ): "The process is out of memory. Raise its memory limit, or use fewer rows, columns or draws.",
}


class UserError(ValueError):
    """Bad input or settings. The message names the file, row or column, and the remedy."""


class VerdictWarning(UserWarning):
    """The loaded model failed its verdict, or a later run in its output directory did."""


def describe_resource_error(error: BaseException) -> str | None:
    """Returns the cause and the remedy if `error` comes from a full disk, a permission or a memory limit."""
    current: BaseException | None = error
    while current is not None and not isinstance(current, UserError):
        description = f"{type(current).__name__}: {current}"
        for messages, remedy in _REMEDY_BY_MESSAGES.items():
            if any(message in description for message in messages):
                filename = getattr(current, "filename", None)
                return f"{filename}: {remedy}" if filename else remedy
        # A writer that fails often fails again, with another type, while it closes.
        current = current.__cause__ or current.__context__
    return None


@contextmanager
def translate_resource_errors(prefix: str = "", suffix: str = "") -> Iterator[None]:
    """Raises a UserError, between `prefix` and `suffix`, for each error that `describe_resource_error` knows."""
    try:
        yield
    except Exception as error:
        if description := describe_resource_error(error):
            raise UserError(f"{prefix} {description} {suffix}".strip()) from error
        raise
