import shutil

import pytest

from framein_training.curation.run import curate
from tests.curation.footage import FOUR_WAYS, SMALLEST, composite, fetch_models, write_video


@pytest.fixture(scope="session")
def settings():
    """Without captions, which take the longest."""
    return fetch_models((SMALLEST[0], "captioner=none"))


@pytest.fixture(scope="session")
def four_ways(tmp_path_factory):
    """One clip, curated by every stage: the file, the folder and the outcome."""
    folder = tmp_path_factory.mktemp("four-ways")
    clip = write_video(folder / "four &amp; ways.mp4", composite(FOUR_WAYS, 97), 24)
    (outcome,) = curate([clip], folder / "out", fetch_models())
    return clip, folder / "out", outcome


@pytest.fixture
def curated(four_ways, tmp_path):
    """A copy of that folder, for a test to change."""
    return shutil.copytree(four_ways[1], tmp_path / "out")
