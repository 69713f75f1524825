"""Imports the modules that job.json lists, and records a line of JSON before and after each."""

import json
import os
import signal
import site
import time
from typing import Any, Dict, Set

from provision_failure import describe
from provision_guard import Guard

# Submodules get this share of the time that the other imports took, and at least these seconds.
BUDGET_SHARE = 0.4
LEAST_BUDGET = 3.0


def main(job: Dict[str, Any]) -> None:
    records = os.open("records", os.O_WRONLY | os.O_APPEND)
    progress = os.dup(1)
    own_process = os.getpid()

    def record(**facts: object) -> None:
        if os.getpid() != own_process:
            os._exit(0)
        os.write(records, f"{json.dumps(facts, ensure_ascii=False)}\n".encode(errors="replace"))

    guard = Guard()
    guard.start()
    if job["layer"]:
        site.addsitedir(job["layer"])
    start = time.monotonic()
    deadline = None
    failed: Set[str] = set()
    for number, step in enumerate(job["steps"]):
        if step["package"] in failed and not step["is_top"]:
            continue
        seconds = job["seconds"]
        if step["is_optional"]:
            now = time.monotonic()
            deadline = deadline or now + max(LEAST_BUDGET, BUDGET_SHARE * (now - start))
            seconds = min(seconds, deadline - now)
        if seconds < 0.001:
            break
        record(begins=number)
        os.write(progress, f"\nprovision: Importing {step['module']}\n".encode())
        guard.has_refused_network = False
        # The signal's default action also ends an import that is stuck outside Python.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            __import__(step["module"])
        except BaseException as error:
            record(ends=number, failure=describe(error, job, guard.has_refused_network))
            if step["is_top"]:
                failed.add(step["package"])
        else:
            record(ends=number)
    # The packages' threads and exit handlers are not waited for.
    os._exit(0)


if __name__ == "__main__":
    with open("job.json") as file:
        main(json.load(file))
