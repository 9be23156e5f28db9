"""Both stages of Frame In-N-Out, in full or as a LoRA."""
