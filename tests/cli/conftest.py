import pytest

from support.world import World


@pytest.fixture
def w(tmp_path):
    world = World(tmp_path)
    yield world
    world.close()
