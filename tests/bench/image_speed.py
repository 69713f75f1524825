#!/usr/bin/env python3
"""Times `provision image` beside buildah, from the lock to a first import on a node.

Both build on one Debian base, get the same real wheels from loopback, and push to Debian's
docker-registry on loopback. The node is containerd. It needs root, and the packages of
`bootstrap/packages.sh real`.
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench import STACKS  # noqa: E402
from installers import Installers  # noqa: E402
from measure import Sample, print_table, timed  # noqa: E402

from support import containers, corpus, real_tools  # noqa: E402
from support.real_index import Index  # noqa: E402
from support.registries import docker_registry  # noqa: E402

# As uv's own guide has it: a cache mount, bytecode, and uv itself kept out of the image.
DOCKERFILE = """FROM {base}
ENV UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy PATH=/opt/venv/bin:$PATH
COPY requirements.txt /
RUN --mount=type=cache,target=/root/.cache/uv --mount=type=bind,source=uv,target=/usr/local/bin/uv \\
    uv venv /opt/venv && uv pip install -q --python /opt/venv --index-url {index} \\
    --require-hashes --no-deps -r /requirements.txt
"""
SMALL = ["toml==0.10.1", "toml==0.10.2"]
CASES = {
    "cold": "Build and push, cold",
    "change": "After one small package changes",
    "node": "Pull, unpack and first import on a node",
    "fetch": "Of that, the download",
    "unpack": "Of that, the unpacking",
    "import": "Of that, the first import",
}


class ImageBench:
    def __init__(self, installers: Installers):
        self.installers, self.work = installers, installers.work
        self.state = self.work / "state"
        self.samples: dict[tuple[str, str], list[Sample]] = defaultdict(list)
        self.sizes: dict[tuple[str, str], int] = {}
        (self.work / "context").mkdir()
        shutil.copy(real_tools.uv(), self.work / "context/uv")
        installers.index.add(map(corpus.wheel, SMALL))

    def lock(self, base: str, small: str) -> None:
        installers = self.installers
        manifest = installers.stack.manifest.replace("requires = [", f'requires = ["{small}", ')
        (self.work / "wheels.toml").write_text(f'{manifest}\n[image]\nbase = "{base}"\n')
        installers.lock()
        shutil.copy(self.work / "requirements.txt", self.work / "context")
        text = DOCKERFILE.format(base=base, index=installers.index.url)
        (self.work / "context/Dockerfile").write_text(text)

    def build(self, tool: str, name: str) -> Sample:
        if tool == "provision":
            commands = [self.installers.provision("image", name, "--locked", "--gpu", "h100")]
        else:
            buildah = ["buildah", *containers.storage_options(self.state)]
            options = ["--layers", "--isolation", "chroot", "--tls-verify=false"]
            commands = [
                [*buildah, "build", *options, "-t", name, "context"],
                [*buildah, "push", "--tls-verify=false", name],
            ]
        return timed(commands, self.work, self.installers.variables | {"TMPDIR": str(self.state)})

    def layers(self, name: str) -> dict[str, int]:
        command = ["skopeo", "inspect", "--raw", "--tls-verify=false", f"docker://{name}"]
        manifest = json.loads(real_tools.run(*command).stdout)
        return {layer["digest"]: layer["size"] for layer in manifest["layers"]}

    def start_on_node(self, tool: str, name: str) -> None:
        first_import = ["python", "-c", f"import {self.installers.stack.modules}"]
        steps = {
            "fetch": ["content", "fetch", name],
            "unpack": ["images", "pull", name],
            "import": ["run", "--rm", name, "bench", *first_import],
        }
        with containers.containerd(self.state / "node") as ctr:
            for step, words in steps.items():
                self.note(step, tool, timed([[*ctr, *words]], self.work, {}, sync=step == "fetch"))
        self.note("node", tool, Sample(sum(self.samples[step, tool][-1].seconds for step in steps)))

    def note(self, case: str, tool: str, sample: Sample) -> None:
        self.samples[case, tool].append(sample)
        print(f"{case} {tool}: {sample.seconds:.1f} s", file=sys.stderr, flush=True)

    def clear(self, *folders: Path) -> None:
        containers.unmount_below(self.work)
        self.installers.clear(self.state, self.installers.cache, *folders)
        self.state.mkdir()

    def take_turn(self, tool: str) -> None:
        with docker_registry(self.work / "registry") as host:
            base, name = f"{host}/library/debian:12", f"{host}/team/app"
            source = f"oci:{containers.debian_base('g++', 'git', 'python3-dev')}"
            real_tools.run("skopeo", "copy", "--dest-tls-verify=false", source, f"docker://{base}")
            self.lock(base, SMALL[0])
            self.clear()
            self.note("cold", tool, self.build(tool, f"{name}:1"))
            self.lock(base, SMALL[1])
            self.note("change", tool, self.build(tool, f"{name}:2"))
            first, second = self.layers(f"{name}:1"), self.layers(f"{name}:2")
            self.sizes["whole", tool] = sum(second.values())
            self.sizes["new", tool] = sum(second[digest] for digest in second.keys() - first.keys())
            self.sizes["layers", tool] = len(second)
            self.clear()
            self.start_on_node(tool, f"{name}:2")
        self.clear(self.work / "registry")

    def report(self, stack: str) -> None:
        tools = ["provision", "buildah"]
        rows = []
        for case, title in CASES.items():
            ours, theirs = (
                statistics.median(sample.seconds for sample in self.samples[case, tool])
                for tool in tools
            )
            rows.append([title, f"{ours:.1f} s", f"{theirs:.1f} s", f"{ours / theirs:.2f}"])
        for kind, title in [("whole", "The image"), ("new", "New bytes after that change")]:
            rows.append([title, *(f"{self.sizes[kind, tool] / 1e6:,.1f} MB" for tool in tools), ""])
        rows.append(["Layers", *(str(self.sizes["layers", tool]) for tool in tools), ""])
        print_table([stack, *tools, "Ratio"], rows)
        built = self.samples["cold", "provision"] + self.samples["change", "provision"]
        print(f"Anonymous memory peaked at {max(s.peak_memory for s in built) / 1e6:.0f} MB\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stack", nargs="+", choices=STACKS, default=["torch", "vllm"])
    parser.add_argument("--runs", type=int, default=3, help="runs for each median (default: 3)")
    parser.add_argument("--work", type=Path, help="a folder on the disk to measure; needs 55 GB")
    arguments = parser.parse_args()
    for stack in arguments.stack:
        with tempfile.TemporaryDirectory(dir=arguments.work) as scratch, Index() as index:
            bench = ImageBench(Installers(STACKS[stack](), index, Path(scratch).resolve()))
            for _ in range(arguments.runs):
                bench.take_turn("provision")
                bench.take_turn("buildah")
            bench.report(stack)


if __name__ == "__main__":
    main()
