"""Which GPU each process on one machine takes."""

import torch


def devices_for(processes: int, first: torch.device) -> list[str]:
    """One device for each process, starting from `first` and going round the visible GPUs."""
    count = torch.cuda.device_count()
    return [f"cuda:{((first.index or 0) + number) % count}" for number in range(processes)]
