"""A job as the database holds it, and as clients see it."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field
from pydantic_core import from_json

from framein_engine.settings import Settings

State = Literal["queued", "running", "done", "failed", "cancelled"]
# Each lane has its own workers, so that a Block never waits behind a Generate.
Lane = Literal["quick", "generative"]
UNFINISHED = ("queued", "running")

_FromColumn = BeforeValidator(lambda value: from_json(value) if isinstance(value, str) else value)


class _Described(BaseModel):
    id: str
    user: str = Field(description="The name of the token that sent it.")
    name: str
    prompt: str
    model: str
    frames: int


class Order(_Described):
    """What is settled when a job is accepted."""

    sender: str  # who takes turns with whom
    idempotency_key: str | None
    digest: str  # of the request, to tell a retry from another request under the same key
    lane: Lane
    reason: str  # why this model
    settings: Annotated[Settings, _FromColumn]
    awaits: Annotated[list[str], _FromColumn]  # repositories that were still downloading


class JobStatus(_Described):
    state: State
    position: int | None = Field(description="While it is queued: 1 if it is the next to start.")
    stage: str
    fraction: float
    seconds_left: float | None
    frames_ready: int = Field(description="Frames below this index can be fetched. A new attempt starts it from 0.")
    previews: int
    attempts: int
    worker: str | None
    error: str | None
    take: Annotated[dict[str, Any] | None, _FromColumn] = Field(description="What take.json says, once it is done.")
    created: float = Field(description="Seconds since 1970, like started and ended.")
    started: float | None
    ended: float | None


class JobEvent(NamedTuple):
    number: int  # from 1, within its job
    name: str
    data: str  # JSON
