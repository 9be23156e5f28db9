import pytest

from framein_server.addon import build_zip
from tests.addon.engines import engine

# These run in Blender's own Python; see test_in_bpy.py.
collect_ignore = ["inside"]


@pytest.fixture(scope="package")
def package(tmp_path_factory):
    path = tmp_path_factory.mktemp("package") / "framein.zip"
    path.write_bytes(build_zip())
    return path


@pytest.fixture(scope="package")
def engine_home(tmp_path_factory, tiny_wan):
    """The FRAMEIN_HOME of a running engine that can generate."""
    home = tmp_path_factory.mktemp("home")
    with engine(home, tiny_wan):
        yield home
