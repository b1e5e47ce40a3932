"""Fingerprints of data and of code."""

import ast
import hashlib
import marshal
from collections.abc import Iterator
from importlib import import_module, metadata
from pathlib import Path

from cganuc_tf.components.spec import Component
from cganuc_tf.pipelines.workspace import PRIVATE_FOLDER, is_published_link

# In a checkout these are three separate folders.
PACKAGES = ("cganuc_tf", "cganuc_tf.components", "cganuc_tf.pipelines")
LIBRARIES = (
    "arch",
    "holidays",
    "keras",
    "keras-hub",
    "matplotlib",
    "numpy",
    "openpyxl",
    "pandas",
    "pillow",
    "pyarrow",
    "scikit-learn",
    "scipy",
    "tensorflow",
    "tensorflow-datasets",
    "tensorflow-probability",
    "tf-keras",
)


def text_digest(*parts: object) -> str:
    """Returns the SHA-256 of some strings, or of plain containers of them."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def content_digest(path: Path) -> str:
    """Returns the SHA-256 of a file, or one over the names and contents of a folder's files."""
    if path.is_dir():
        return text_digest(*((file.relative_to(path).as_posix(), content_digest(file)) for file in files_in(path)))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yields the files under a folder in a fixed order, following links but not loops of them."""
    if (real_folder := folder.resolve()) in ancestors:
        return
    for path in sorted(folder.iterdir()):
        # An output folder may lie inside the data folder, and is not data.
        if path.name in (PRIVATE_FOLDER, "__pycache__") or is_published_link(path):
            continue
        if path.is_dir():
            yield from files_in(path, (*ancestors, real_folder))
        elif path.is_file():
            yield path


def package_digest() -> str:
    """Returns one digest of this package's files and the main libraries' versions, importing no library."""
    folders = [Path(import_module(package).__path__[0]) for package in PACKAGES]
    return text_digest(*map(content_digest, folders), *map(_installed_version, LIBRARIES))


def component_digest(component: Component) -> str:
    """Returns a digest of a component's name and its source files, or its bytecode if it has no file."""
    code = component.function.__code__
    file = Path(code.co_filename)
    # Version 2 is the last whose bytes do not depend on reference counts.
    body = content_digest(file) if file.is_file() else marshal.dumps(code, 2)
    imported_files = _find_imported_files(file, component.function.__module__) if file.is_file() else []
    return text_digest(component.function.__qualname__, body, *map(content_digest, imported_files))


def _find_imported_files(file: Path, module_name: str) -> list[Path]:
    """Returns the user's modules that `file` imports, directly or not, from its own directory on the import path."""
    package = module_name.partition(".")[0]
    if package == "cganuc_tf":  # `package_digest` covers it
        return []
    root = file.absolute().parents[module_name.count(".") + (file.stem == "__init__")]
    files = [file.absolute()]
    for current in files:
        for node in ast.walk(ast.parse(current.read_bytes())):
            if isinstance(node, ast.Import):
                base, names = root, [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = current.parents[node.level - 1] if node.level else root
                names = [f"{node.module or '__init__'}", *(f"{node.module or ''}.{alias.name}" for alias in node.names)]
            else:
                continue
            for path in (base.joinpath(*name.split(".")) for name in names):
                # Beside an installed package are other libraries, which `package_digest` knows by version.
                if root.name != "site-packages" or path.is_relative_to(root / package):
                    candidates = (path.with_suffix(".py"), path / "__init__.py")
                    files += [each for each in candidates if each.is_file() and each not in files]
    return files[1:]


def _installed_version(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None
