"""Wan 2.2 5B's shape, and the same networks made tiny. Time and memory do not depend on the weights' values."""

from typing import Any

TRANSFORMER: dict[str, Any] = {
    "num_layers": 30,
    "num_attention_heads": 24,
    "attention_head_dim": 128,
    "ffn_dim": 14336,
    "text_dim": 4096,
    "in_channels": 96,
    "out_channels": 48,
}
VAE: dict[str, Any] = {
    "base_dim": 160,
    "decoder_base_dim": 256,
    "z_dim": 48,
    "is_residual": True,
    "patch_size": 2,
    "in_channels": 12,
    "out_channels": 12,
    "scale_factor_spatial": 16,
    "latents_mean": [0.0] * 48,
    "latents_std": [1.0] * 48,
}
SCHEDULER: dict[str, Any] = {"prediction_type": "flow_prediction", "use_flow_sigmas": True, "flow_shift": 5.0}

TINY_TRANSFORMER = TRANSFORMER | {
    "num_layers": 2,
    "num_attention_heads": 2,
    "attention_head_dim": 16,
    "ffn_dim": 64,
    "text_dim": 16,
}
TINY_VAE = VAE | {"base_dim": 4, "decoder_base_dim": 4, "num_res_blocks": 1}
