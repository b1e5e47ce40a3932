"""The flags of each command, from the command line and from a config file."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from absl import flags

from cganuc_tf.errors import UserError
from cganuc_tf.recipes import MAX_SEED, RECIPES, SETTINGS, Recipe, make_recipe

TEXT: flags.ArgumentParser = flags.ArgumentParser()
LIST = flags.ListParser()
SHARE = flags.FloatParser(0.001, 0.999)


@dataclass(frozen=True)
class Flag:
    """How a flag is parsed, its default, and its line of help."""

    parser: flags.ArgumentParser
    default: Any
    meaning: str


DATA = {"data": Flag(TEXT, None, "Your file or folder")}
OUT = {"out": Flag(TEXT, "out", "The folder of outputs")}
SEED = {"seed": Flag(flags.IntegerParser(0, MAX_SEED), 0, "One seed gives one result")}
DEVICES = {
    "all_gpus": Flag(flags.BooleanParser(), False, "Train on all this machine's GPUs. TF_CONFIG names other machines")
}
TRAINING = {
    **DATA,
    **OUT,
    **SEED,
    "recipe": Flag(flags.EnumParser(RECIPES), "calibrated", "calibrated, or paper to follow the paper to the letter"),
    **DEVICES,
    "config": Flag(TEXT, None, "A TOML or JSON file of flag names and values. Flags override it"),
}
SPELLING = {
    "date_format": Flag(TEXT, None, "dmy, mdy, ymd or a strptime pattern, for dates that read in two ways"),
    "decimal": Flag(flags.EnumParser([".", ","]), None, "The decimal mark, for numbers that read in two ways"),
}
RECIPE_SETTINGS = {
    name: Flag(
        flags.FloatParser() if declared.type is float else flags.IntegerParser(), None, declared.metadata["meaning"]
    )
    for name, declared in SETTINGS.items()
}


class Arguments:
    """The values of a command's flags, as attributes, and its other `words`."""

    def __init__(self, command: str, declared: Mapping[str, Flag], argv: Sequence[str]) -> None:
        self._values = flags.FlagValues()
        for name, flag in declared.items():
            is_switch = isinstance(flag.parser, flags.BooleanParser)
            definition = flags.Flag(
                flag.parser, flags.ArgumentSerializer(), name, flag.default, flag.meaning, boolean=is_switch
            )
            flags.DEFINE_flag(definition, self._values, module_name=command)
        try:
            self.words = self._values([command, *argv])[1:]
            if "config" in declared and self.config:
                self._read_config(Path(self.config))
        except flags.Error as error:
            raise UserError(f"{str(error).rstrip('.')}. See `cganuc {command} --help`.") from None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._values, name)

    def given(self) -> dict[str, Any]:
        """The flags that the user set."""
        return {name: self._values[name].value for name in self._values if self._values[name].present}

    def make_recipe(self, kind: str) -> Recipe:
        changes = {name: value for name, value in self.given().items() if name in SETTINGS}
        return make_recipe(self.recipe, kind, **changes)

    def options[Options](self, kind: type[Options]) -> Options:
        """Fills a dataclass whose fields are named as flags are."""
        given = {name: tuple(value) if isinstance(value, list) else value for name, value in self.given().items()}
        return kind(**{each.name: given[each.name] for each in fields(kind) if each.name in given})  # type: ignore[arg-type]

    def _read_config(self, path: Path) -> None:
        try:
            values = (json if path.suffix.lower() == ".json" else tomllib).loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot read --config {path} as TOML, or as JSON if it ends in .json: {error}") from None
        if not isinstance(values, dict):
            raise UserError(f"{path} must map flag names to values.")
        for name, value in values.items():
            if name not in self._values or name == "config":
                raise UserError(f"{path}: {name!r} is not a flag that a config file can set. See `cganuc run --help`.")
            if value is not None and not self._values[name].present:
                is_list = isinstance(value, list) and self._values[name].parser is LIST
                self._values[name].parse(list(map(str, value)) if is_list else str(value))


def describe_flags(sections: Mapping[str, Mapping[str, Flag]]) -> str:
    """A line for each flag, under the title of its section."""
    width = max(len(name) for section in sections.values() for name in section)
    lines = []
    for title, section in sections.items():
        lines.append(f"\n{title}:")
        for name, flag in section.items():
            default = "" if flag.default is None or flag.default is False else f" [{flag.default}]"
            lines.append(f"  --{name:<{width}}  {flag.meaning}{default}")
    return "\n".join(lines)
