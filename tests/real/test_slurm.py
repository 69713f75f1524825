"""The manual's recipes for Slurm, as written, on nodes that have no Python and no route out.

Two things are stand-ins: nvidia-smi, and the managed Python, which is Debian's packed as uv's are.
"""

import contextlib
import json
import re
import subprocess
from importlib.metadata import version
from types import SimpleNamespace

import pytest

from support import corpus, images, manual, real_tools, roots
from support.cluster import Node
from support.releases import SYSTEM_PYTHON
from support.slurm import NODES, Slurm, slurm_cluster
from support.waiting import PATIENCE, wait_until

pytestmark = roots.needs_root

PACKAGES = ("pillow==13.0.0", "msgpack==1.2.4", "six==1.17.0")
MANIFEST = f"""python = ["{corpus.PYTHON}"]
requires = ["pillow", "msgpack", "six"]
{{}}
[env]
FLAVOUR = "locked"
"""
OWN_PACKAGE = """[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "app"
version = "1.0"
"""
TRAIN = """import json, os, socket, sys
import msgpack, six
from PIL import Image
pixel = msgpack.unpackb(msgpack.packb(Image.new("L", (2, 2), 7).getpixel((1, 1))))
facts = [socket.gethostname(), sys.prefix, sys.base_prefix, os.environ["FLAVOUR"], pixel]
os.write(1, f"FACTS {json.dumps(facts)}\\n".encode())
"""
H100 = '#!/bin/sh\necho "0, GPU-a, NVIDIA H100, 9.0, 580.65"\n'


def offer_python(cluster):
    served = SimpleNamespace(url=f"{cluster.origin.base}/files", files={})
    cluster.variables |= images.serve_managed_python(served, images.whole_python())
    for name, data in served.files.items():
        path = cluster.folder / name.lstrip("/")
        path.write_bytes(data)
        cluster.origin.add([path])
    cluster.add_libraries(SYSTEM_PYTHON, *images.STANDARD_LIBRARY.glob("lib-dynload/*.so"))


class Site:
    """A cluster whose user has provision and a locked project on the shared filesystem."""

    def __init__(self, cluster, project):
        self.cluster, self.origin, self.project = cluster, cluster.origin, project
        self.wheels = [*map(corpus.wheel, PACKAGES), corpus.wheel(f"uv=={version('uv')}")]
        for index in (self.origin, project.index):
            index.add([*self.wheels, *corpus.wheels("hatchling", "editables")])
        offer_python(cluster)
        cluster.write("usr/bin/nvidia-smi", H100, mode=0o755)
        (cluster.shared / "bin").mkdir()
        cluster.share(real_tools.BINARY, "bin/provision")
        self.slurm = Slurm(cluster)

    def prepare(self, way: str, own_package: bool = False):
        """Follows the manual up to where the job is submitted."""
        project = self.project
        (start,) = manual.recipes("recipes.md", "Slurm")
        *on_login, end = manual.recipes("recipes.md", way)
        project.write("job.sh", start + end)
        project.write("wheels.toml", MANIFEST.format('editable = ["."]' * own_package))
        project.write("train.py", "import app\n" * own_package + TRAIN)
        if own_package:
            project.write("pyproject.toml", OWN_PACKAGE)
            project.write("src/app/__init__.py", "")
        project.provision("lock", "--no-default-sources")
        self.folder = self.cluster.share(project.folder, "project")
        for commands in on_login:
            self.slurm.login.run(f"PATH=/shared/bin:$PATH; cd /shared/project\n{commands}")

    def submit(self, name: str, nodes: list[str] = NODES):
        placing = [f"--nodes={len(nodes)}", f"--nodelist={','.join(nodes)}"] * (nodes != NODES)
        job = self.slurm.submit("/shared/project", "job.sh", f"--output={name}.out", *placing)
        path = self.folder / f"{name}.out"
        job.nodes, job.output = nodes, lambda: path.read_text() if path.exists() else ""
        return job

    def see_through(self, job, left=None):
        """Each of its tasks must have run in an environment on its node's own disk."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            job.wait(3 * PATIENCE)
        assert job.returncode == 0, job.log.read_text() + job.output()
        tasks = [json.loads(line) for line in re.findall("FACTS (.*)", job.output())]
        assert sorted(task[0] for task in tasks) == sorted(job.nodes * 2)
        for node, prefix, python, *results in tasks:
            assert prefix.startswith("/tmp/job-") and python.startswith("/tmp/job-")
            assert results == ["locked", 7]
            assert set(self.slurm.nodes[node].tmp.glob("job-*")) <= {left}

    def copies_of_wheels(self) -> dict[str, float]:
        sent = self.origin.copies_sent()
        return {name: copies for name, copies in sent.items() if name.endswith(".whl")}


@pytest.fixture
def site(tmp_path, project, locks):
    with slurm_cluster(tmp_path / "cluster", locks) as cluster:
        yield Site(cluster, project)


@pytest.mark.parametrize(("way", "locks"), [("With a bundle", "ENOSYS"), ("With sbcast", "whole")])
def test_nodes_with_no_python_and_no_way_to_any_server_run_a_job_from_a_bundle(site, way):
    for node in site.slurm.nodes.values():
        node.ip(f"route add unreachable {site.origin.address}")
        assert node.run("compgen -c | grep -E '^(python|pip|uv$)'", codes=(1,)).stdout == ""
    site.prepare(way, own_package=True)
    job = site.submit("job")
    site.see_through(job)
    assert "warning" not in job.output()
    assert set(site.origin.traffic) == {site.slurm.login.address}


@pytest.mark.parametrize("locks", ["whole"])
def test_a_requeued_job_starts_beside_what_its_first_run_has_left(site):
    site.prepare("With a shared cache")
    node = site.slurm.nodes["node1"]
    site.origin.stall(node.address, site.wheels[0].name, after=1_000_000)
    job = site.submit("job", ["node1"])
    wait_until(site.origin.stalled.is_set, "the download", job)
    (left,) = node.tmp.glob("job-*")
    site.slurm.requeue()
    site.origin.resumed.set()
    site.see_through(job, left)


@pytest.mark.parametrize("locks", ["whole", "ENOLCK", "ENOSYS", "local"])
def test_with_a_shared_cache_each_wheel_is_downloaded_once_for_all_nodes(site):
    site.prepare("With a shared cache")
    # So slow that every node wants a wheel while another is fetching it.
    site.origin.link_rate = 4_000_000
    site.see_through(site.submit("job"))
    assert site.copies_of_wheels() == {wheel.name: 1 for wheel in site.wheels}


@pytest.mark.parametrize("locks", ["whole", "ENOLCK", "local"])
@pytest.mark.parametrize("mishap", [Node.kill, Node.freeze, Node.cut_off])
def test_a_node_that_fails_in_the_middle_of_a_download_holds_nobody_up(site, mishap):
    site.prepare("With a shared cache")
    site.cluster.variables["PROVISION_TIMEOUT"] = "10"
    victim, pillow = site.slurm.nodes["node1"], site.wheels[0]
    site.origin.stall(victim.address, pillow.name, after=1_000_000)
    stricken = site.submit("stricken", ["node1"])
    wait_until(site.origin.stalled.is_set, "the download", stricken)
    others = site.submit("others", NODES[1:])
    wait_until(lambda: "Waiting for" in others.output(), "the other nodes to wait", others)
    mishap(victim)
    site.see_through(others)
    assert site.copies_of_wheels()[pillow.name] <= 2

    if mishap != Node.kill:
        victim.come_back()
        site.origin.resumed.set()
        stricken.wait(3 * PATIENCE)
        # One that was cut off may have used up its retries meanwhile.
        if mishap != Node.cut_off or "cannot fetch" not in stricken.output():
            site.see_through(stricken)
    # Whatever it has left or written since, the cache is whole.
    site.origin.sent.clear()
    site.see_through(site.submit("later", ["node2"]))
    assert site.copies_of_wheels() == {}
