"""Fails each file system call in turn, or sends a signal there, and judges how the command ends.

    build/tools/bin/python tests/faults/sweep.py                # every call, with every fault
    build/tools/bin/python tests/faults/sweep.py --rotate       # every call, one error and one signal
    build/tools/bin/python tests/faults/sweep.py --sample 200 --seed 7

PROVISION_BINARY selects the program. The injector is tests/fail_call beside it, or
PROVISION_FAIL_CALL. Exits 1 if an ending is wrong, and 77 where namespaces are not allowed.
"""

import argparse
import math
import multiprocessing
import os
import random
import shlex
import sys
import textwrap
import time
from collections import Counter
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).absolute().parents[1])

from faults.injector import FAIL_CALL, PROGRAM
from faults.isolation import Unavailable
from faults.scenarios import SCENARIOS
from faults.trials import Outcome, Trial, Verdict, calls_of, run_trial

ERRORS = ["EIO", "ESTALE", "EACCES", "EMFILE"]
SIGNALS = ["SIGINT", "SIGKILL", "SIGTERM"]
UNAVAILABLE = 77


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--scenario", action="append", choices=SCENARIOS, help="only this one; repeatable")
    add("--fault", action="append", choices=ERRORS + SIGNALS, help="only this one; repeatable")
    add("--call", help="only the call of exactly this name")
    add("--match", default="", metavar="TEXT", help="only calls whose name has this text")
    add("--rotate", action="store_true", help="one error and one signal for each call, in rotation")
    add("--sample", type=int, metavar="N", help="about N trials, shared evenly by the scenarios")
    add("--seed", type=int, default=0, help="for --sample and --rotate")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("--list", action="store_true", help="print the calls, and fail none")
    options = parser.parse_args()
    options.scenario = options.scenario or list(SCENARIOS)
    options.fault = options.fault or ERRORS + SIGNALS
    for path in (PROGRAM, FAIL_CALL):
        if not path.is_file():
            parser.error(f"{path} is not built")
    return options


def choose_trials(scenario: str, calls: list[str], options: argparse.Namespace) -> list[Trial]:
    kinds = [[fault for fault in options.fault if fault in kind] for kind in (ERRORS, SIGNALS)]
    # The order of the list depends on the threads, and a seed must always mean the same trials.
    calls = [options.call] if options.call else sorted(calls)
    trials = []
    for index, call in enumerate(calls, options.seed):
        for faults in filter(None, kinds):
            chosen = [faults[index % len(faults)]] if options.rotate else faults
            trials += [Trial(scenario, call, fault) for fault in chosen]
    if options.sample is None:
        return trials
    share = min(len(trials), math.ceil(options.sample / len(options.scenario)))
    return random.Random(f"{options.seed} {scenario}").sample(trials, share)


def describe(outcome: Outcome) -> str:
    trial = outcome.trial
    command = ["env", f"PROVISION_BINARY={PROGRAM}"]
    if "PROVISION_FAIL_CALL" in os.environ:
        command.append(f"PROVISION_FAIL_CALL={FAIL_CALL}")
    command += [sys.executable, sys.argv[0], "--scenario", trial.scenario]
    command += ["--fault", trial.fault, "--call", trial.call]
    details = [
        *outcome.problems,
        textwrap.indent(outcome.output.strip(), "| "),
        shlex.join(command),
    ]
    heading = f"{outcome.verdict.value}: {trial.scenario}, {trial.fault} at {trial.call}"
    return heading + "\n" + textwrap.indent("\n".join(filter(None, details)), "    ") + "\n"


def table_row(name: str, counts: Counter[Verdict], seconds: float) -> str:
    cells = [counts.total(), *(counts[verdict] for verdict in Verdict), round(seconds)]
    return f"{name:22}" + "".join(f"{cell:11}" for cell in cells)


def sweep(pool: Executor, options: argparse.Namespace) -> int:
    headings = ["trials", *(verdict.value for verdict in Verdict), "seconds"]
    table = [f"{'scenario':22}" + "".join(f"{heading:>11}" for heading in headings)]
    totals: Counter[Verdict] = Counter()
    sweep_began = time.monotonic()
    for scenario in options.scenario:
        began = time.monotonic()
        calls = [call for call in pool.submit(calls_of, scenario).result() if options.match in call]
        if options.list:
            print("".join(f"{scenario}\t{call}\n" for call in calls), end="")
            continue
        counts: Counter[Verdict] = Counter()
        for outcome in pool.map(run_trial, choose_trials(scenario, calls, options)):
            counts[outcome.verdict] += 1
            if outcome.verdict in (Verdict.WRONG, Verdict.NOT_FIRED) or options.call:
                print(describe(outcome), flush=True)
        totals += counts
        table.append(table_row(scenario, counts, time.monotonic() - began))
    if options.list:
        return 0
    print(*table, table_row("total", totals, time.monotonic() - sweep_began), sep="\n")
    if totals[Verdict.NOT_FIRED] == totals.total():
        print("no fault fired, so nothing was tested")
        return 1
    return 1 if totals[Verdict.WRONG] else 0


def main() -> int:
    options = parse_options()
    pool = ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork"))
    try:
        return sweep(pool, options)
    except Unavailable as error:
        print(error)
        return UNAVAILABLE
    finally:
        pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    sys.exit(main())
