"""One manifest holds every kind of dependency that a real project has."""

from support import corpus, real_tools
from support.real_index import Index

PYPROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "{name}"
version = "1.0"
dependencies = {dependencies}

[tool.setuptools]
py-modules = ["{name}"]
"""
MANIFEST = """
requires = ["transformers", "helper @ git+{repository}", "acme-secret"]
editable = ["."]

[index.acme]
url = "{private}"
packages = ["acme-*"]
"""
IMPORT_EVERYTHING = """
import acme_secret, helper, omegaconf, torch, torchvision, trainer, transformers
assert omegaconf.OmegaConf.create({"a": 2, "b": "${a}"}).b == 2
assert torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5).tolist() == [0]
assert transformers.is_torch_available()
print(acme_secret.ORIGIN, trainer.__file__)
"""
PASSWORD = "correct-horse"


def test_a_whole_project_applies_and_its_lock_gives_the_same_versions_again(project, tmp_path):
    project.index.add(corpus.wheels(*corpus.TORCH_2_11))
    project.index.add(corpus.wheels("transformers==4.57.1", "PyYAML", "wheel==0.45.1"))
    # This omegaconf needs an antlr4 runtime that exists only as source.
    project.index.add(
        [corpus.wheel("omegaconf==2.3.0"), corpus.sdist("antlr4-python3-runtime", "4.9.3")]
    )
    secret = corpus.pack(
        tmp_path, "acme-secret", "1.0", [("acme_secret.py", b"ORIGIN = 'private'")]
    )
    namesake = corpus.pack(
        tmp_path, "acme-secret", "9.0", [("acme_secret.py", b"ORIGIN = 'public'")]
    )
    project.index.add([namesake])

    repository = tmp_path / "helper"
    repository.mkdir()
    (repository / "pyproject.toml").write_text(PYPROJECT.format(name="helper", dependencies=[]))
    (repository / "helper.py").touch()
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Start"]):
        project.run(*git, *step)

    project.write("pyproject.toml", PYPROJECT.format(name="trainer", dependencies=["omegaconf"]))
    project.write("trainer.py", "import omegaconf\n")
    project.variables = {
        "PROVISION_INDEX_ACME_USERNAME": "ada",
        "PROVISION_INDEX_ACME_PASSWORD": PASSWORD,
    }
    pin = real_tools.pin(corpus.wheel(corpus.TORCH_2_11[1]), f"torch2.11.0+cu130-py{corpus.PYTHON}")
    expected = f"private {project.folder / 'trainer.py'}\n"

    with Index([secret], login=("ada", PASSWORD)) as private:
        manifest = MANIFEST.format(repository=repository.as_uri(), private=private.url)
        project.write("wheels.toml", manifest + pin)
        project.provision("lock")
        lock = (project.folder / "wheels.lock").read_text()
        packages = real_tools.locked_packages(project.folder)
        locked = {package["name"]: package["version"] for package in packages}
        assert {package["kind"] for package in packages} == {"wheel", "sdist", "git", "editable"}
        assert PASSWORD not in lock

        assert project.provision("apply")["installed"][-1] == "trainer"
        assert project.python(IMPORT_EVERYTHING).stdout == expected
        project.pip("check")
        assert project.versions() == locked

        project.start_afresh()
        project.provision("apply", "--locked")
        assert project.versions() == locked
        assert (project.folder / "wheels.lock").read_text() == lock
