"""The kinds of data. Each is a module with `FLAGS` by command, and `plan`, `predict` and `inspect`."""

from types import ModuleType

from absl import flags

from cganuc_tf.errors import UserError
from cganuc_tf.pipelines import image, stock, table
from cganuc_tf.pipelines.arguments import Arguments, Flag

KINDS: dict[str, ModuleType] = {"stock": stock, "table": table, "image": image}
PIPELINE = {
    "pipeline": Flag(
        flags.EnumParser(list(KINDS)), None, f"{', '.join(KINDS)}; stock unless --target or --backbone is given"
    )
}


def chosen_kind(arguments: Arguments) -> str:
    return arguments.pipeline or (
        "table" if arguments.target else "image" if arguments.given().get("backbone") else "stock"
    )


def kind_flags(command: str) -> dict[str, dict[str, Flag]]:
    """The sections of a command's help that belong to one kind of data."""
    return {f"For {name}": kind.FLAGS[command] for name, kind in KINDS.items()}


def checked_kind(name: str, command: str, arguments: Arguments) -> ModuleType:
    """The kind's module, once no flag of another kind is given."""
    foreign = {flag for kind in KINDS.values() for flag in kind.FLAGS[command]} - set(KINDS[name].FLAGS[command])
    if misplaced := sorted(foreign & set(arguments.given())):
        raise UserError(f"--{misplaced[0]} does not apply to the {name} pipeline. Remove it, or check --pipeline.")
    return KINDS[name]
