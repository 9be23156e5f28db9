"""From footage on disk to batches of latents."""
