"""How many settings a device takes at a time."""

import torch

from survnets.nn.stack.batches import Batches
from survnets.nn.stack.network import Network

_CPU_CACHE_BYTES = 64 * 2**20
_CPU_MEMORY_BYTES = 2**30
_GPU_MEMORY_SHARE = 0.4
# How many float32 copies of an activation, and of a weight, are alive at a step's peak.
_ACTIVATION_COPIES, _WEIGHT_COPIES = 6, 6


def settings_per_stack(network: Network, batches: Batches) -> int:
    """As many as fit the device's memory and, on a CPU, keep a step within the cache."""
    row_bytes = 4 * _ACTIVATION_COPIES * (sum(network.d_hidden) + network.d_out) + 4 * network.d_in
    weight_bytes = 4 * _WEIGHT_COPIES * sum(network.sizes)
    step_bytes = len(batches.members) * (batches.batch_size * row_bytes + weight_bytes)
    peak_bytes = step_bytes + row_bytes * sum(rows.numel() for _, rows in batches.validation)
    if batches.device.type == "cuda":
        free_bytes = torch.cuda.mem_get_info(batches.device)[0]
        return max(1, int(_GPU_MEMORY_SHARE * free_bytes) // peak_bytes)
    return max(1, min(_CPU_CACHE_BYTES // step_bytes, _CPU_MEMORY_BYTES // peak_bytes))
