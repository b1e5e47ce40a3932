"""The error rates in docs/scores.md and docs/backtest.md, by simulation.

python benchmarks/verdict_rates.py [TRIAL_COUNT]
"""

import sys
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "evaluation"))
import simulated_verdicts as simulated  # the trials that the tests use


def print_rate(trial: Callable[..., object], trial_count: int, *arguments: object, **options: object) -> None:
    rate = simulated.estimate_rate(trial, trial_count, *arguments, **options)
    print(f"{rate:7.1%}  {trial.__name__}{arguments} {options or ''}", flush=True)


def print_false_alarms(trial_count: int) -> None:
    print("Right models that fail the verdict")
    for distribution in simulated.DISTRIBUTIONS:
        for row_count in (30, 200, 1000):
            print_rate(simulated.judge_table, trial_count, distribution, row_count)
        print_rate(simulated.judge_table, trial_count, distribution, 300, group_size=10)
    for rates in ((0.5, 0.5), (0.99, 0.01), (0.1,) * 10):
        for row_count in (50, 1000):
            print_rate(simulated.judge_classes, trial_count, rates, row_count)
    for day_count in (100, 1000, 4000):
        print_rate(simulated.judge_random_walk, trial_count // 2, day_count)
    for day_count, symbol_count in ((250, 1), (2000, 1), (500, 4)):
        print_rate(simulated.judge_random_walk, trial_count // 2, day_count, symbol_count, is_backtest=True)


def print_power(trial_count: int) -> None:
    print("Wrong models that fail the verdict")
    for row_count in (500, 2000):
        for factor in (0.5, 2, 3, 4):
            print_rate(simulated.judge_table, trial_count, "zero_inflated", row_count, factor=factor)
        for tail_factor in (4, 10):
            print_rate(simulated.judge_table, trial_count, "zero_inflated", row_count, tail_factor=tail_factor)
        print_rate(simulated.judge_table, trial_count, "zero_inflated", row_count, tail_factor=20, tail_level=0.995)
        print_rate(simulated.judge_table, trial_count, "normal", row_count, tail_factor=100)
    for factor in (0.33, 2, 3):
        print_rate(simulated.judge_classes, trial_count, (0.99, 0.01), 2000, factor=factor)


def print_sizes(trial_count: int) -> None:
    print("True null hypotheses rejected at the 5% level")
    for test in ("kupiec", "independence", "christoffersen"):
        for day_count, rate in ((50, 0.05), (250, 0.01), (250, 0.05), (500, 0.01), (2000, 0.05)):
            print_rate(simulated.reject_breaches, trial_count, test, day_count, rate)
    for breach_count in (5, 10, 50):
        for degrees_of_freedom in (4, 100):
            print_rate(simulated.reject_shortfall, trial_count, breach_count, degrees_of_freedom)
    for day_count, horizon in ((60, 5), (250, 1), (250, 5), (1000, 5), (1000, 20)):
        print_rate(simulated.reject_equal_scores, trial_count, day_count, horizon)


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print_false_alarms(count)
    print_power(count // 4)
    print_sizes(10 * count)
