"""Compares each exported step with TensorFlow's results on the CPU, and times it. Needs JAX."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from gpu.arrays import read_arrays
from gpu.runtime import compare_with_reference, compile_program, load_arrays, make_parser, write_results
from timing.inputs import GAN_STEPS
from timing.processes import timed

ROUND_COUNT = 15
CHECKS = (("step_float32", 1), ("step_float32", 10), ("step", 10), ("loop", GAN_STEPS))  # program name, step count


def split_batches(program_name: str, batches: np.ndarray) -> list[jax.Array]:
    """Copies `batches` to the device as one array for each call of the program."""
    return jax.device_put([batches] if program_name == "loop" else np.split(batches, len(batches)))


def check_program(directory: Path, program_name: str, step_count: int) -> dict[str, Any]:
    program = compile_program(directory / f"{program_name}.json")
    state = load_arrays(directory / "state.npz")
    columns = load_arrays(directory / "columns.npz")
    with np.load(directory / f"reference_{step_count}.npz") as reference:
        losses = [program(state, *columns, batches)[0] for batches in split_batches(program_name, reference["batches"])]
        return compare_with_reference(reference, read_arrays(directory / "state.npz"), state, np.mean(losses, axis=0))


def time_program(directory: Path, program_name: str) -> list[float]:
    """Returns each round's microseconds per step. The data and the row indices are on the device beforehand."""
    program = compile_program(directory / f"{program_name}.json")
    state = load_arrays(directory / "state.npz")
    columns = load_arrays(directory / "columns.npz")
    with np.load(directory / f"reference_{GAN_STEPS}.npz") as reference:
        batches = reference["batches"]
    batches_by_call = split_batches(program_name, batches)

    def run_round() -> None:
        for call_batches in batches_by_call:
            program(state, *columns, call_batches)
        jax.block_until_ready(state)

    return [1e6 * seconds / len(batches) for seconds in timed(run_round, ROUND_COUNT, warm_up=True)]


def main() -> None:
    arguments = make_parser(__doc__).parse_args()
    results = {}
    for directory in sorted((arguments.export_directory / "steps").iterdir()):
        checks = {f"{name}_{count}": check_program(directory, name, count) for name, count in CHECKS}
        timings = {name: time_program(directory, name) for name in ("step", "loop")}
        results[directory.name] = {"checks": checks, "step_microseconds": timings}
        write_results(arguments.output_directory / "steps.json", results)
        errors = ", ".join(f"{name} {check['update_error']:.1e}" for name, check in checks.items())
        medians = ", ".join(f"{name} {np.median(values):.0f}" for name, values in timings.items())
        print(f"{directory.name}: update error {errors}; microseconds per step {medians}", flush=True)


if __name__ == "__main__":
    main()
