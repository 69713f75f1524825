import pytest

from support.gpu_libraries import publish_gpu_libraries
from support.publishers import Publishers
from support.stacks import publish_generations
from support.toolkits import publish_toolkits
from support.world import World


@pytest.fixture
def w(tmp_path):
    world = World(tmp_path)
    yield world
    world.close()


@pytest.fixture
def p(w):
    return Publishers(w.another_server, w.variables)


@pytest.fixture
def generations(w):
    publish_generations(w)


@pytest.fixture
def gpu_libraries(w):
    publish_gpu_libraries(w)


@pytest.fixture
def toolkits(w):
    publish_toolkits(w)
