#!/usr/bin/env python3
"""Times `provision lock` beside `uv pip compile --generate-hashes`, on vLLM's real wheels.

They are served on loopback, and every run starts with an empty cache and no lock. Run it with a
Python that has tests/requirements.txt.
"""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from measure import print_table, timed  # noqa: E402

from support import corpus, real_tools  # noqa: E402
from support.real_index import Index  # noqa: E402

RUNS = 9
MANIFESTS = {
    "One row": 'requires = ["vllm"]\n[[row]]\nkey = "cu13"\n',
    "With the search for alternatives": 'requires = ["vllm"]\n',
}


def seconds_of(command: list, manifest: str, index: Index) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "wheels.toml").write_text(manifest)
        (folder / "requirements.in").write_text("vllm\n")
        places = ["--cache-dir", "cache", "--index-url", index.url, "--python", real_tools.python()]
        variables = {"PROVISION_INDEX_PYTORCH_URL": f"{index.base}/whl"}
        return timed([[*command, *places]], folder, variables).seconds


def main() -> None:
    ours = [real_tools.BINARY, "lock"]
    theirs = [real_tools.uv(), "pip", "compile", "-q", "--generate-hashes", "requirements.in"]
    wheels = corpus.wheels(*corpus.VLLM)
    print(f"{len(wheels)} wheels; medians of {RUNS} runs\n")
    rows = []
    with Index(wheels) as index:
        for case, manifest in MANIFESTS.items():
            turns = [[seconds_of(c, manifest, index) for c in (ours, theirs)] for _ in range(RUNS)]
            provision, uv = map(statistics.median, zip(*turns, strict=True))
            rows.append([case, f"{provision:.2f} s", f"{uv:.2f} s", f"{provision / uv:.2f}"])
    print_table(["Case", "provision", "uv", "Ratio"], rows)


if __name__ == "__main__":
    main()
