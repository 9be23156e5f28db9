from pathlib import Path

import numpy as np

import framein_engine
from framein_engine.shot import read_shot
from tests.engine.animatic.staging import coloured, stream

DEMO = Path(framein_engine.__file__).parent / "demo" / "shot.json"
ROCKET_RED, SAUCER_TEAL = (245, 45, 45), (20, 150, 160)


def test_the_demo_is_small_and_needs_no_segmenter():
    assert [actor.has_cutout for actor in read_shot(DEMO).actors] == [True, True]
    assert sum(path.stat().st_size for path in DEMO.parent.iterdir()) < 1_500_000


def test_the_rocket_leaves_and_then_the_saucer_enters():
    clean, frames = read_shot(DEMO).clean_plate, [frame.view for frame in stream(DEMO, on_twos=True)]
    assert coloured(frames[0], ROCKET_RED).sum() > 2000
    assert coloured(frames[-1], ROCKET_RED).sum() == 0
    assert coloured(frames[-1], SAUCER_TEAL).sum() > coloured(frames[0], SAUCER_TEAL).sum() + 2000
    # The rocket has left no ghost on the pad, and no shadow beside it.
    assert np.array_equal(frames[-1][320:], clean[320:])
    assert not np.array_equal(frames[2][320:, 560:], clean[320:, 560:])
