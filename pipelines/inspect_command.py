"""`cganuc inspect`: shows what is understood of a file."""

import json

from absl import flags

from cganuc_tf.pipelines.arguments import DATA, Arguments, Flag
from cganuc_tf.pipelines.kinds import PIPELINE, checked_kind, chosen_kind, kind_flags
from cganuc_tf.pipelines.printing import print_understood

FLAGS = {"Flags": DATA | PIPELINE | {"json": Flag(flags.BooleanParser(), False, "Print JSON")}, **kind_flags("inspect")}


def main(arguments: Arguments) -> None:
    understood = checked_kind(chosen_kind(arguments), "inspect", arguments).inspect(arguments)
    if arguments.json:
        print(json.dumps(understood, indent=1, ensure_ascii=False))
    else:
        print_understood(understood)
