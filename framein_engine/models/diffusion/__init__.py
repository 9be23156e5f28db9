"""Frame In-N-Out on stock diffusers networks. Latents are (batch, channel, frame, row, column) throughout."""
