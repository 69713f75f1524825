"""Runs the code in job.json, which asks a library for its GPUs, and records how many it has."""

import json
import os
import sys
from typing import Any, Dict

from provision_guard import Guard


def main(job: Dict[str, Any]) -> None:
    records = os.open("records", os.O_WRONLY | os.O_APPEND)
    # Some libraries print why they have none.
    os.dup2(2, 1)
    Guard().start()
    names: Dict[str, Any] = {}
    exec(job["code"], names)
    sys.stdout.flush()
    os.write(records, str(len(names["found"])).encode())
    # The library's threads and exit handlers are not waited for.
    os._exit(0)


if __name__ == "__main__":
    with open("job.json") as file:
        main(json.load(file))
