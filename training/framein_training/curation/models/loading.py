"""What the transformers models have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers.utils import logging

from framein_engine.errors import BadInput


@contextmanager
def loading(role: str) -> Iterator[None]:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, ImportError, AttributeError) as error:
        raise BadInput(f"{role}: this model cannot be used as one: {str(error).strip().splitlines()[0]}") from error


def load_network(
    kind: Any, folder: Path | None, device: str, dtype: torch.dtype = torch.float32, **options: Any
) -> Any:
    network, report = kind.from_pretrained(folder, dtype=dtype, output_loading_info=True, **options)
    if report["missing_keys"]:  # transformers would go on with random numbers
        raise ValueError(f"it has no weights for {min(report['missing_keys'])}.")
    return network.to(device).eval()
