"""`export --format cyclonedx`, held to the published schema."""

import json

from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from support.prebuilt import H100, build, publish_torches
from support.projects import commit, setup_py, write_tree
from support.publishers import CATALOGUE
from support.wheels import installed, sdist, wheel


def licensed(name, *headers, **options):
    fields = "".join(f"{header}\n" for header in headers)
    metadata = f"Metadata-Version: 2.4\nName: {name}\nVersion: 1.0\n{fields}"
    return wheel(name, info={"METADATA": metadata}, **options)


def sbom(w, *arguments):
    w.run("export", "--format", "cyclonedx", *arguments)
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(w.stdout) is None
    document = json.loads(w.stdout)
    edges = {each["ref"]: each["dependsOn"] for each in document["dependencies"]}
    return {each["name"]: each for each in document["components"]}, edges


def test_it_has_hashes_licences_edges_and_builders(w, p):
    publish_torches(w)
    kernels = build("flash-attn", "2.10")
    p.put("flash-attention", kernels)
    top = licensed(
        "top", "License-Expression: MIT OR Apache-2.0", "Requires-Dist: old", "Author: A Team"
    )
    old = licensed(
        "old", "License: " + "words " * 99, "Classifier: License :: OSI Approved :: BSD License"
    )
    w.server.publish(top, old, licensed("linter", "License: ISC"))
    w.write('requires = ["top"]\n[groups]\ndev = ["linter"]')
    w.run("add", "flash-attn", *H100)
    w.run("lock")
    parts, edges = sbom(w)
    assert parts["top"]["hashes"] == [{"alg": "SHA-256", "content": top.sha256}]
    assert parts["top"]["purl"] == "pkg:pypi/top@1.0" and parts["top"]["publisher"] == "A Team"
    assert parts["top"]["licenses"] == [{"expression": "MIT OR Apache-2.0"}]
    assert parts["old"]["licenses"] == [{"license": {"name": "BSD License"}}]
    assert (
        parts["flash-attn"]["manufacturer"]["name"] == CATALOGUE["source"]["flash-attention"]["by"]
    )
    assert parts["flash-attn"]["purl"].startswith(
        "pkg:pypi/flash-attn@1.0%2Bcu128torch2.10?download_url="
    )
    assert edges["provision:project"] == ["flash-attn", "top"]
    assert (edges["top"], edges["flash-attn"]) == (["old"], ["torch"]) and "linter" not in parts
    assert w.server.url not in w.stdout

    first = w.stdout
    w.run("cache", "clean")
    sbom(w)
    assert w.stdout == first
    assert sbom(w, "--dev")[0]["linter"]["licenses"] == [{"license": {"name": "ISC"}}]


def test_source_packages_and_private_ones_say_where_they_are_from(w):
    stated = "Metadata-Version: 2.2\nName: plain\nVersion: 1.0\nLicense: Zlib\n"
    w.server.publish(
        installed("setuptools"), sdist("plain", "1.0", setup_py("plain") | {"PKG-INFO": stated})
    )
    w.server.publish(wheel("acme"), index="team")
    commit(w.root / "repo", setup_py("cloned"))
    write_tree(
        w.project, {"pyproject.toml": '[project]\nname = "app"\nversion = "2"\nlicense = "MIT"'}
    )
    index = w.server.url.replace("//", "//me:hunter2@") + "/team"
    w.write(
        f'editable = ["."]\nrequires = ["plain", "acme", "cloned @ git+file://{w.root}/repo"]',
        f'[index.team]\nurl = "{index}"\npackages = ["acme"]',
    )
    w.run("lock")
    parts, edges = sbom(w)
    assert parts["plain"]["licenses"] == [{"license": {"name": "Zlib"}}]
    assert "from source" in parts["plain"]["manufacturer"]["name"]
    assert w.locked()["cloned"]["commit"] in parts["cloned"]["purl"]
    assert "repository_url=" in parts["acme"]["purl"] and "hunter2" not in w.stdout
    app = json.loads(w.stdout)["metadata"]["component"]
    assert (app["name"], app["version"], app["licenses"]) == ("app", "2", [{"expression": "MIT"}])
    assert "app" not in parts and edges[app["bom-ref"]] == ["acme", "cloned", "plain"]
