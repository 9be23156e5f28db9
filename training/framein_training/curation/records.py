"""What became of a video."""

from pydantic import BaseModel

# In the order in which they run, which is the cheapest first wherever one does not need another's result.
STAGES = (
    *("metadata", "decoding", "cuts", "camera", "quality", "aesthetics", "complexity", "text"),
    *("segmentation", "tracking", "motion", "boxes", "identity", "captions", "writing"),
)
RECORD = "sample.json"
PREVIEW = "preview.jpg"


class Rejected(Exception):
    """A stage drops a video, a start or a subject."""

    def __init__(self, stage: str, reason: str) -> None:
        super().__init__(reason)
        self.stage, self.reason = stage, reason


class Drop(BaseModel):
    stage: str
    what: str
    reason: str
    thumbnail: str = ""  # a JPEG in base 64


class Sample(BaseModel):
    """Where a sample came from. It is kept beside the shot, whose first actor is the one who enters or leaves."""

    name: str
    video: str  # the digest of its content
    source: str
    start_seconds: float
    start_frame: int  # at the sample's rate
    frames: int
    fps: float
    pattern: str  # "in" or "out"
    side: str  # of the plate, which the actor crosses
    label: str
    caption: str
    proof_frame: int  # where SAM 2 saw that it had entered or left
    scores: dict[str, float]
    recipe: str  # the digest of all that went into it
    files: dict[str, str] = {}  # the digest of each, to tell whether someone has changed it since


class Outcome(BaseModel):
    source: str
    video: str = ""
    failed: bool = False  # it could not be read or judged, so nothing is known about it
    samples: list[Sample] = []
    drops: list[Drop] = []
    seconds: dict[str, float] = {}  # of this run's work, by stage; what came from the cache took none
