"""Ray Train's backend, kept apart so that Train's controller process need not import torch."""

from ray.train.backend import Backend, BackendConfig


class _SharedGpus(Backend):
    share_cuda_visible_devices = True  # so that NCCL can reach a node's other GPUs directly


class NoProcessGroup(BackendConfig):
    """Leaves it to the workers to form a torch process group."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _SharedGpus
