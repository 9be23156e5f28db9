"""How each family is noised, and what it is asked for. The loss covers the whole canvas."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from framein_engine.models.diffusion.cogvideox import CogVideoX
from framein_engine.models.diffusion.family import Family, RunBlocks

from .data.batches import Batch
from .recipe import Stage

Predict = Callable[[Tensor, Tensor], Tensor]  # from noisy latents and timesteps


def loss(family: Family, run: RunBlocks, batch: Batch, shares: Tensor) -> Tensor:
    """`shares` places each example on the noise schedule, from 0 (least noise) to 1."""

    def predict(noisy: Tensor, timesteps: Tensor) -> Tensor:
        return family.predict(noisy, timesteps, batch.text, batch.given, run)

    indices = (shares * family.scheduler.config.num_train_timesteps).long().to(batch.video.device)
    return (_velocity_loss if isinstance(family, CogVideoX) else _flow_loss)(family, predict, batch, indices)


def with_dropouts(batch: Batch, no_text: Tensor, stage: Stage, generator: torch.Generator) -> Batch:
    """Examples without their prompt teach the model the unprompted half of guidance."""
    text, first_frame = torch.rand(2, len(batch.video), generator=generator).to(batch.video.device)
    return replace(
        batch,
        text=torch.where(text[:, None, None] < stage.drop_text, no_text.to(batch.text), batch.text),
        given=replace(batch.given, first_frame=batch.given.first_frame * _each(first_frame >= stage.drop_first_frame)),
    )


def _flow_loss(family: Family, predict: Predict, batch: Batch, indices: Tensor) -> Tensor:
    config, noise = family.scheduler.config, batch.given.noise
    even = (indices + 1) / config.num_train_timesteps
    sigmas = config.flow_shift * even / (1 + (config.flow_shift - 1) * even)
    prediction = predict(batch.video.lerp(noise, _each(sigmas)), sigmas * config.num_train_timesteps)
    # The first frame is given clean, so the model cannot see its noise.
    return (prediction - (noise - batch.video))[:, :, 1:].square().mean()


def _velocity_loss(family: Family, predict: Predict, batch: Batch, indices: Tensor) -> Tensor:
    """The paper's error in the clean latents, weighted by 1 / (1 - signal), is this plain error in the velocity."""
    signal, noise = _each(family.scheduler.alphas_cumprod.to(batch.video)[indices]), batch.given.noise
    prediction = predict(signal.sqrt() * batch.video + (1 - signal).sqrt() * noise, indices)
    return (prediction - (signal.sqrt() * noise - (1 - signal).sqrt() * batch.video)).square().mean()


def _each(values: Tensor) -> Tensor:
    """One value for each example, shaped to multiply latents."""
    return values.view(-1, 1, 1, 1, 1)
