"""From the shot's rate and length to a model's."""

import math

from .limits import ClipLimits


def stride(fps: float, limits: ClipLimits) -> float:
    """Shot frames per model frame. A whole number, if the model knows such a rate, so that its frames are all shown."""
    nominal = fps / limits.fps
    slowest, fastest = limits.fps_range
    whole = [each for each in (math.floor(nominal), math.ceil(nominal)) if each and slowest <= fps / each <= fastest]
    return min(whole, key=lambda each: abs(math.log(each / nominal)), default=nominal)


def last_model_frame(frames: int, stride: float) -> int:
    """The first model frame that is not before the shot's last."""
    return math.ceil((frames - 1) / stride - 1e-9)


def clip_length(intervals: int, limits: ClipLimits, *, as_trained: bool) -> int:
    """The frames to generate so as to cover `intervals` steps after the first."""
    frames = math.ceil(intervals / limits.frame_step) * limits.frame_step + 1
    return max(frames, limits.frames[0]) if as_trained or limits.fixed_length else frames
