"""The real syft reads what `export --format cyclonedx` writes of real wheels."""

import json

from support import corpus, real_tools


def test_syft_finds_every_package_with_its_licence_and_its_edges(project):
    syft = corpus.conda_program("syft")
    names = ("markupsafe==3.0.4", "jinja2==3.1.6", "six==1.16.0")
    project.index.add([corpus.wheel(name) for name in names])
    project.write("wheels.toml", 'requires = ["jinja2", "six"]\n')
    project.provision("lock")
    project.provision("export", "--format", "cyclonedx", "--output", "sbom.json")

    offline = {"SYFT_CHECK_FOR_APP_UPDATE": "false"}
    read = real_tools.run(syft, "convert", project.folder / "sbom.json", "-o", "json", env=offline)
    document = json.loads(read.stdout)
    found = {each["id"]: each for each in document["artifacts"] if each["type"] == "python"}
    licences = {each["purl"]: each["licenses"][0]["value"] for each in found.values()}
    assert licences == {
        "pkg:pypi/jinja2@3.1.6": "BSD License",
        "pkg:pypi/markupsafe@3.0.4": "BSD-3-Clause",
        "pkg:pypi/six@1.16.0": "MIT",
    }
    edges = {
        (found[each["parent"]]["name"], found[each["child"]]["name"])
        for each in document["artifactRelationships"]
        if each["parent"] in found and each["child"] in found
    }
    assert edges == {("markupsafe", "jinja2")}
