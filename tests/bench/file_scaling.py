#!/usr/bin/env python3
"""Times `apply` on a wheel of 5,000 files, and on one of ten times as many.

Run it with a Python that has tests/requirements.txt.
"""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from installers import Installers, Stack  # noqa: E402
from measure import print_table  # noqa: E402

from support import corpus, real_tools  # noqa: E402
from support.real_index import Index  # noqa: E402

RUNS = 3
FILES = 5000


def medians(index: Index, work: Path, count: int) -> dict[str, float]:
    members = [(f"many/p{n // 100}/m{n}.py", f"n = {n}\n".encode() * 200) for n in range(count)]
    wheel = corpus.pack(work, f"many{count}", "1.0", members)
    installers = Installers(Stack([wheel], real_tools.pin(wheel)), index, work / str(count))
    cleared = {
        "Cold": [installers.env, installers.cache],
        "New environment, warm cache": [installers.env],
        "Nothing to do": [],
    }

    def seconds(folders: list[Path]) -> float:
        installers.clear(*folders)
        return installers.install("provision").seconds

    return {
        case: statistics.median(seconds(folders) for _ in range(RUNS))
        for case, folders in cleared.items()
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, Index() as index:
        few, many = (medians(index, Path(scratch).resolve(), n) for n in (FILES, 10 * FILES))
    rows = [[c, f"{few[c]:.3f} s", f"{many[c]:.3f} s", f"{many[c] / few[c]:.1f}"] for c in few]
    print_table(["Case", f"{FILES:,} files", "Ten times", "Ratio"], rows)


if __name__ == "__main__":
    main()
