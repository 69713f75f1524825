import pytest

from support.images import write_base
from support.registries import Front, docker_registry
from support.wheels import wheel


@pytest.fixture
def base(w):
    """A base in a folder, which the manifests here name through the option's variable."""
    w.variables["PROVISION_BASE"] = f"oci:{w.root}/base"
    return write_base(w.root / "base")


@pytest.fixture
def small(w, base):
    w.server.publish(wheel("tool"), wheel("other"))
    w.write('requires = ["tool"]')


@pytest.fixture
def front(w):
    with docker_registry(w.root / "registry") as registry:
        yield Front(w.another_server(), registry)
