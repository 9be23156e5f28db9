from contextlib import ExitStack

import pytest

from tests.server.harness import Server, wan_options
from tests.support import exit_and_entrance


@pytest.fixture(scope="session")
def shot(tmp_path_factory):
    return exit_and_entrance(tmp_path_factory.mktemp("shot"))


@pytest.fixture(scope="session")
def long_shot(tmp_path_factory):
    """Its animatic takes long enough to be interrupted."""
    return exit_and_entrance(tmp_path_factory.mktemp("long"), width=640, height=360, frames=20_000)


@pytest.fixture(scope="session")
def many_clips(tmp_path_factory):
    """With the settings `ENDLESS`, its Generate is still running when a test has done its part."""
    return exit_and_entrance(tmp_path_factory.mktemp("clips"), frames=3000, prompt="A red disc leaves.")


@pytest.fixture(scope="session")
def _studio(tmp_path_factory, tiny_wan):
    with Server(tmp_path_factory.mktemp("studio"), *wan_options(tiny_wan)) as server:
        yield server


@pytest.fixture
def studio(_studio):
    """A server with a tiny `wan`. Tests share it, since loading torch is slow, and find its queue empty."""
    yield _studio
    for job in reversed(_studio.owner.get("/v1/jobs?limit=1000").json()["unfinished"]):
        _studio.owner.cancel(job["id"])


@pytest.fixture
def start(tmp_path):
    """Starts a server of the test's own."""
    with ExitStack() as servers:
        yield lambda *options, **details: servers.enter_context(Server(tmp_path / "home", *options, **details))
    for log in tmp_path.glob("home/log.txt"):
        print(log.read_text())  # pytest shows it if the test failed
