"""The recipes that we compare with, on stock classes and their own forward passes."""

from contextlib import nullcontext
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.attention import sdpa_kernel

from ..arrays import Picture
from ..condition.clip import ClipPictures, Conditioner
from ..condition.tracks import BLUR
from ..cutout import cut_out
from ..events import Reporter
from ..job import Job
from ..models.diffusion.family import Conditions
from ..models.diffusion.loading import load_family
from ..models.diffusion.tuning import ATTENTION, Tuning
from ..models.diffusion.wan import TEXT_TOKENS


class Baseline:
    """The authors': float16 with a float32 VAE, eager, every step, whole frames blurred and decoded.

    Tuned, the best of stock parts: torchao's FP8, compiled blocks, cuDNN attention, a float16 VAE, and half the steps,
    standing in for a cache. It is not charged for drawing.
    """

    def __init__(self, job: Job, tuned: bool) -> None:
        self._job, self._tuned = job, tuned
        tuning = Tuning.choose(job.device, "final")
        if not tuned:
            half = torch.float32 if job.device == "cpu" else torch.float16
            tuning = replace(tuning, dtype=half, vae_dtype=torch.float32, fp8=False, compiled=False)
        self.tuning = tuning = replace(tuning, fp8=tuning.fp8 and find_spec("torchao") is not None)
        self.steps = job.model.steps // 2 if tuned else job.model.steps
        self._family = family = load_family(job, tuning)
        for network in (family.transformer, family.vae):
            network.to(tuning.device).requires_grad_(False)
        if tuning.fp8:
            from torchao.quantization import Float8DynamicActivationFloat8WeightConfig, PerRow, quantize_

            quantize_(family.blocks, Float8DynamicActivationFloat8WeightConfig(granularity=PerRow()))
        if tuning.compiled:
            family.transformer.compile_repeated_blocks()

    @torch.no_grad()
    def run(self, out: Path, steps: int) -> dict[str, float]:
        """Seconds by stage. Each stage ends by reading a result, which waits for the device."""
        job, family, report = self._job, self._family, Reporter()
        with nullcontext() if self._tuned else report.timed("draw"):
            pictures = self._draw()
        with report.timed("encode"):
            given = family.encode(pictures, torch.Generator().manual_seed(job.shot.seed))
            given.noise.sum().item()
        with report.timed("denoise"), sdpa_kernel(ATTENTION, set_priority=True) if self._tuned else nullcontext():
            latents = self._denoise(given, steps)
            latents.sum().item()
        with report.timed("decode"):
            frames = self._decode(latents)
        with report.timed("write"):
            out.mkdir(exist_ok=True)
            for index, frame in enumerate(frames):
                picture = frame[job.plan.window.pixels(job.shot.plate_box).slices]
                Image.fromarray(picture).save(out / f"{index:04d}.png", compress_level=1)
        return {**report.seconds, "total": sum(report.seconds.values())}

    def _draw(self) -> ClipPictures:
        job = self._job
        assert job.model.limits.clips
        cutouts = {actor: cut_out(job.shot, actor, job.device) for actor in job.plan.cut_out}
        pictures = Conditioner(job.shot, job.plan, job.model.limits.clips, cutouts).pictures(job.plan.clips[0], None)
        if not self._tuned:
            # For its cost alone: the pictures are drawn already.
            for frame in pictures.tracks:
                cv2.filter2D(frame.astype(np.float32), -1, BLUR @ BLUR.T).astype(np.uint8)
        return pictures

    def _denoise(self, given: Conditions, steps: int) -> Tensor:
        family, latents, tuning = self._family, given.noise, self.tuning
        assert given.identity is not None
        texts = torch.randn(2, 1, TEXT_TOKENS, family.transformer.config.text_dim).to(tuning.device, tuning.dtype)
        identity = torch.cat([given.identity, torch.zeros_like(given.identity)], dim=1)
        per_frame = latents.shape[3] * latents.shape[4] // 4
        family.scheduler.set_timesteps(steps)
        for timestep in family.scheduler.timesteps:
            inputs = torch.cat([torch.cat([family.settle(latents, given), given.tracks], dim=1), identity], dim=2)
            timesteps = torch.full((1, inputs.shape[2] * per_frame), float(timestep), device=tuning.device)
            timesteps[:, :per_frame] = 0
            prompted, plain = (family.transformer(inputs.to(tuning.dtype), timesteps, text).sample for text in texts)
            prediction = (plain + self._job.model.guidance * (prompted - plain))[:, :, :-1].float()
            latents = family.scheduler.step(prediction, timestep, latents).prev_sample
        return family.settle(latents, given)

    def _decode(self, latents: Tensor) -> Picture:
        vae = self._family.vae
        mean, spread = latents.new_tensor([vae.config.latents_mean, vae.config.latents_std])[..., None, None, None]
        video = vae.decode((latents * spread + mean).to(vae.dtype)).sample[0]
        return np.asarray(((video / 2 + 0.5) * 255).round().to(torch.uint8).permute(1, 2, 3, 0).contiguous().cpu())
