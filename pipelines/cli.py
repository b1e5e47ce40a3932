"""The `cganuc` command. Help and usage errors answer before anything slow is imported."""

import logging
import os
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from cganuc_tf.errors import UserError, translate_resource_errors
from cganuc_tf.pipelines.arguments import Arguments, describe_flags
from cganuc_tf.pipelines.quiet import quieten_tensorflow

if TYPE_CHECKING:
    from cganuc_tf.pipelines.orchestrator import RunResult

USER_ERROR_STATUS = 2
FAILED_VERDICT_STATUS = 3
INTERRUPTED_STATUS = 130

# Each is a module NAME_command with `FLAGS` by section of its help, `main`, and `WORDS` if it takes any;
# or else with `SUBCOMMANDS`. A `main` that runs a pipeline returns its result.
COMMANDS = {
    "run": "Train a model, score it beside baselines, and write the report and the SavedModel",
    "predict": "Answer for a new file with a trained model",
    "backtest": "Walk forward through prices: scores by year, value at risk, and trading after costs",
    "inspect": "Show what is understood of a file; trains nothing",
    "reproduce": "Run the paper's experiments",
    "runs": "List past runs, compare two, trace a model, or free space",
    "kubeflow": "Compile what `run` would run for Kubeflow Pipelines",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status. A user's mistake or a resource limit gets one message."""
    status = 0
    try:
        with translate_resource_errors():
            result = _dispatch(list(sys.argv[1:] if argv is None else argv))
            status = FAILED_VERDICT_STATUS if result and not result.passed else 0
            sys.stdout.flush()
    except UserError as error:
        print(f"cganuc: {error}", file=sys.stderr)
        status = USER_ERROR_STATUS
    except KeyboardInterrupt:
        print("cganuc: interrupted. The same command resumes.", file=sys.stderr)
        status = INTERRUPTED_STATUS
    except BrokenPipeError:  # as with `| head`
        pass
    try:
        sys.stdout.flush()
    except OSError:  # Otherwise Python retries the buffered output at exit, and changes the status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status


def _dispatch(argv: list[str]) -> RunResult | None:
    if not (name := _choose("cganuc", COMMANDS, argv)):
        return None
    command, summary, rest = import_module(f"cganuc_tf.pipelines.{name}_command"), COMMANDS[name], argv[1:]
    if subcommands := getattr(command, "SUBCOMMANDS", None):
        if not (chosen := _choose(f"cganuc {name}", subcommands, rest)):
            return None
        command, summary, rest = import_module(f"cganuc_tf.pipelines.{name}_{chosen}"), subcommands[chosen], rest[1:]
        name, sections = f"{name} {chosen}", {"Flags": command.FLAGS}
    else:
        sections = command.FLAGS
    words = getattr(command, "WORDS", "")
    if {"--help", "-h", "--helpfull"} & set(rest):
        print(f"Usage: cganuc {name} {words and words + ' '}[FLAGS]\n\n{summary}.\n{describe_flags(sections)}")
        return None
    arguments = Arguments(name, {flag: each for section in sections.values() for flag, each in section.items()}, rest)
    if arguments.words and not words:
        raise UserError(f"{arguments.words[0]!r} belongs to no flag. Give a file as --data PATH.")
    set_up_process()
    return command.main(arguments)


def _choose(program: str, commands: Mapping[str, str], argv: list[str]) -> str | None:
    """The command that the first word names. Without one, lists them."""
    if not argv or argv[0] in ("--help", "-h", "help"):
        lines = (f"  {name:<11}{summary}" for name, summary in commands.items())
        print(f"Usage: {program} COMMAND [FLAGS]\n", *lines, f"\n`{program} COMMAND --help` lists its flags.", sep="\n")
        return None
    if argv[0] not in commands:
        raise UserError(f"There is no command {argv[0]!r}. After `{program}`, choose from: {', '.join(commands)}.")
    return argv[0]


def set_up_process() -> None:
    """Shows the project's own log lines, and none of TensorFlow's start-up noise."""
    quieten_tensorflow()
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # off by default on AMD processors, where it is faster too
    os.environ["KERAS_BACKEND"] = "tensorflow"
    logger = logging.getLogger("cganuc_tf")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
