"""Runs a job or a command in a process of its own, and takes its time and peak memory."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

type Result = dict[str, Any]

TURNS = 3


@dataclass(frozen=True)
class Bench:
    """The peers' python, the folder of UCI sets, and a folder to work in."""

    peers: Path
    uci: Path
    folder: Path

    def job(self, name: str, *arguments: Any) -> Result:
        """What the function `name`, such as "ours.gan_step", returns; with `wall` seconds and peak `megabytes`."""
        module, function = name.split(".")
        python = self.peers if module == "rivals" else sys.executable
        words = [python, "-m", f"timing.{module}", function, json.dumps(arguments, default=str)]
        start = time.perf_counter()
        process = subprocess.run(words, capture_output=True, text=True, cwd=Path(__file__).parents[1], check=False)
        if process.returncode:
            sys.exit(f"{words} failed:\n{process.stderr[-3000:]}")
        return {"wall": time.perf_counter() - start} | json.loads(process.stdout.splitlines()[-1])

    def in_turns(self, *jobs: tuple[Any, ...]) -> list[Result]:
        """Runs the jobs one after another, `TURNS` times, so that a slow spell of the machine falls on all alike."""
        turns = [[self.job(*job) for job in jobs] for _ in range(TURNS)]
        return [
            max(results, key=lambda each: each["megabytes"])
            | {"seconds": [seconds for each in results for seconds in each["seconds"]]}
            for results in zip(*turns, strict=True)
        ]

    def command(self, *words: Any) -> Result:
        """The `wall` seconds and peak `megabytes` of `cganuc WORDS`, and whether it `imports_tensorflow`."""
        return self.job("command.cganuc", *words)


def serve(jobs: dict[str, Any]) -> None:
    """The other end of `Bench.job`."""
    result = jobs[sys.argv[1]](*json.loads(sys.argv[2]))
    print("\n" + json.dumps(result | {"megabytes": peak_megabytes()}))


def peak_megabytes() -> float:
    """This process's own, on Linux. `getrusage` would start from the peak of the process that launched it."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def timed(work: Callable[[], object], rounds: int = 1, warm_up: bool = False) -> list[float]:
    """The seconds of each round."""
    seconds = []
    for _ in range(rounds + warm_up):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return seconds[warm_up:]
