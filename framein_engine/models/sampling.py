"""How much denoising each quality does."""

from dataclasses import dataclass

from ..settings import Look
from .catalog import Model


@dataclass(frozen=True)
class Sampling:
    steps: int
    guidance: float
    computed: frozenset[int]  # the steps that run the transformer; the others reuse the last result
    guided: frozenset[int]  # those of them that also run it without the prompt

    @property
    def passes(self) -> int:
        return len(self.computed) + len(self.guided)


def choose_sampling(model: Model, look: Look) -> Sampling:
    steps = look.steps or model.steps
    guidance = model.guidance if look.guidance is None else look.guidance
    return Sampling(steps, guidance, frozenset(range(steps)), frozenset(range(steps) if guidance > 1 else ()))
