"""Writes the pipeline that the flags of `cganuc run` ask for as a Kubeflow Pipelines package."""

from importlib.util import find_spec
from pathlib import Path

from cganuc_tf.errors import UserError
from cganuc_tf.folders import replace_file
from cganuc_tf.pipelines import run_command
from cganuc_tf.pipelines.arguments import TEXT, Arguments, Flag
from cganuc_tf.pipelines.kinds import checked_kind, chosen_kind

PACKAGE = "pipeline.yaml"
PACKAGE_HEADER = b"# PIPELINE DEFINITION\n# Name: cganuc-"
FLAGS = {
    "For Kubeflow": {"image": Flag(TEXT, None, "The container image of every step; it holds this package")},
    **run_command.FLAGS,
}


def main(arguments: Arguments) -> None:
    if not find_spec("kfp"):
        raise UserError('Compiling for Kubeflow needs kfp. In the project\'s folder, run `pip install ".[kubeflow]"`.')
    if not arguments.image:
        raise UserError("Name the container image that runs the steps with --image.")
    if arguments.all_gpus:
        raise UserError("--all_gpus does not apply on Kubeflow, where each step trains on one device. Remove it.")
    path = Path(arguments.out, PACKAGE)
    if path.exists() and not (path.is_file() and path.read_bytes().startswith(PACKAGE_HEADER)):
        raise UserError(f"{path} was not compiled by cganuc, so it will not be replaced. Choose another --out.")
    from kfp.compiler import Compiler

    from cganuc_tf.pipelines.kubeflow import source_parameters, to_kubeflow

    pipeline, _, _ = checked_kind(chosen_kind(arguments), "run", arguments).plan(arguments)
    converted = to_kubeflow(pipeline, arguments.image)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replace_file(path) as temporary_path:
            Compiler().compile(converted, str(temporary_path))
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from error
    print(f"Wrote {path}.")
    for name, source in source_parameters(pipeline).items():
        print(f"Upload {source} under the same name, and give its URI as the run's parameter {name}.")
