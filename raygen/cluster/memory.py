"""How many workers fit in memory, when each holds a large model."""

import logging
from dataclasses import replace

import ray

from raygen.cluster.connection.session import Reservation

log = logging.getLogger(__name__)

_BESIDE_WEIGHTS = 2 << 30  # bytes: torch itself, a batch's key-value cache, the entailment model


def within_memory(reservation: Reservation, weights: int) -> Reservation:
    """Fewer workers if need be, but at least one. `weights` is the bytes that each holds."""
    each = weights + _BESIDE_WEIGHTS
    fitting = max(int(ray.cluster_resources().get("memory", 0) // each), 1)
    if fitting >= reservation.workers:
        return reservation
    log.info(
        "starting %d of %d workers, since each needs about %.1f GB; --own-dtype needs less",
        *(fitting, reservation.workers, each / 1e9),
    )
    return replace(reservation, workers=fitting)
