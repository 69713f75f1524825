"""The real pixi installs what `export --format pixi` writes."""

import os
import ssl

from support import corpus, real_tools

# The empty map keeps pixi from asking a web service which conda packages stand for PyPI ones.
WORKSPACE = """
[workspace]
channels = ["conda-forge"]
platforms = ["linux-64"]
conda-pypi-map = {{}}

[pypi-options]
index-url = "{index}"

"""


def test_pixi_installs_the_locked_versions(project):
    pixi = corpus.conda_program("pixi")
    pinned = corpus.wheel("markupsafe==3.0.4")
    project.index.add([pinned, corpus.wheel("jinja2==3.1.6"), corpus.wheel("six==1.16.0")])
    url = f"{project.index.base}/files/{pinned.name}#sha256={corpus.sha256(pinned)}"
    project.write(
        "wheels.toml", f'requires = ["jinja2", "six"]\n[wheels]\nmarkupsafe = {{ url = "{url}" }}\n'
    )
    project.provision("lock")
    locked = {p["name"]: p["version"] for p in real_tools.locked_packages(project.folder)}
    # A newer release appears, which pixi would take if the export left it the choice.
    project.index.add([corpus.wheel("six==1.17.0")])

    project.provision("export", "--format", "pixi", "--output", "entries.toml")
    entries = (project.folder / "entries.toml").read_text()
    project.write("pixi.toml", WORKSPACE.format(index=project.index.url) + entries)
    # pixi has its own root certificates, and a mirror may need the machine's.
    roots = os.environ.get("SSL_CERT_FILE") or ssl.get_default_verify_paths().cafile
    trust = {"SSL_CERT_FILE": roots} if roots else {}
    project.run(pixi, "install", PIXI_CACHE_DIR=corpus.ROOT / "pixi", **trust)

    project.env = project.folder / ".pixi/envs/default"
    assert locked == {"jinja2": "3.1.6", "markupsafe": "3.0.4", "six": "1.16.0"}
    assert locked.items() <= project.versions().items()
