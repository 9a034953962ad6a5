import os
import sys

import pytest
import torch
from safetensors.torch import load, load_file, save, save_file
from torch import distributed as dist
from torch import multiprocessing

from raygen.cluster.training.files import TrainingFiles
from raygen.errors import Failed
from raygen.storage.location import Location
from raygen.training import Schedule, Trainer
from tests.fixtures.steps import Net, Regression

# Each is examples and a batch size. Two workers get: 2 + 2; 3 + 2; and 2 + 1, then 1 + none.
SHARES = {"even": (4, 4), "uneven": (5, 5), "empty": (4, 3)}


def trainer(examples=21, batch_size=10, epochs=100, *, dropout=0.0, learning_rate=0.02, seed=7):
    torch.manual_seed(0)
    objective = Regression(Net(dropout=dropout), examples)
    schedule = Schedule(epochs, batch_size, learning_rate)
    return Trainer(objective, schedule, seed=seed, device=torch.device("cpu"))


def trained(*arguments, **options):
    finished = trainer(*arguments, **options)
    list(finished.run())
    return finished


def train_as_one_of_two(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    dist.init_process_group("gloo", (folder / "meeting").as_uri(), rank=rank, world_size=2)
    for name, shape in SHARES.items():
        save_file(trained(*shape, epochs=3).state(), folder / f"{name}-{rank}")
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two-workers")
    multiprocessing.spawn(train_as_one_of_two, (folder,), nprocs=2)
    return folder


@pytest.mark.parametrize("shares", SHARES)
def test_two_workers_give_the_same_updates_as_one(two_workers, shares):
    alone = trained(*SHARES[shares], epochs=3).state()
    first, second = (load_file(two_workers / f"{shares}-{rank}") for rank in (0, 1))
    # The state holds Adam's moments, so this compares gradients as well as weights and losses.
    torch.testing.assert_close(first, alone, rtol=1e-4, atol=1e-7)
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_every_example_counts_once_an_epoch():
    class Counting(Regression):
        def loss(self, examples, device):
            seen.extend(map(id, examples) if self.model.training else [])
            return super().loss(examples, device)

    seen = []
    objective = Counting(Net(), examples=47)
    list(Trainer(objective, Schedule(2, 2, 0.01), seed=1, device=torch.device("cpu")).run())
    assert sorted(seen[:47]) == sorted(seen[47:]) == sorted(map(id, objective.training))
    assert seen[:47] != seen[47:]


@pytest.mark.parametrize(
    "shape",
    [(21, 10, 100), (1100, 1, 1)],
    ids=["between epochs", "within an epoch"],
)
def test_a_restored_run_goes_on_exactly(shape):
    unbroken = trainer(*shape, dropout=0.3)
    states = [save(unbroken.state()) for _ in unbroken.run()]
    resumed = trainer(*shape, dropout=0.3)
    resumed.restore(load(states[0]))
    assert list(resumed.run()) == unbroken.history[1:] != []
    assert save(resumed.state()) == states[-1]


def test_the_saved_weights_are_those_of_the_lowest_validation_loss(tmp_path):
    class Worsening(Regression):
        def loss(self, examples, device):
            loss, count = super().loss(examples, device)
            if not self.model.training:
                snapshots.append(save(self.model.state_dict()))
            return loss + 100 * (len(snapshots) > 2), count

    snapshots, files = [], TrainingFiles(Location.of(tmp_path))
    run = Trainer(Worsening(Net()), Schedule(100, 10, 0.02), seed=1, device=torch.device("cpu"))
    files.train(run)
    assert [files.weights.read_bytes() == weights for weights in snapshots] == [False, True, False]


def test_a_checkpoint_of_the_first_release_keeps_its_best_weights(tmp_path):
    finished, files = trained(), TrainingFiles(Location.of(tmp_path))
    best = Net().state_dict()
    files.state.write_bytes(save(finished.state() | {f"best/{k}": v for k, v in best.items()}))
    resumed = trainer()
    files.restore(resumed)
    files.train(resumed)
    assert resumed.history == finished.history
    assert files.weights.read_bytes() == save(best)


def test_a_large_model_takes_a_batch_in_several_passes_to_the_same_effect(monkeypatch):
    def state(large):
        torch.manual_seed(0)
        objective = Regression(Net(), before_step=lambda: passes.append(large))
        run = Trainer(objective, Schedule(2, 10, 0.02, large), seed=1, device=torch.device("cpu"))
        list(run.run())
        return run.state()

    passes = []
    monkeypatch.setattr("raygen.training._LARGE_MODEL_CPU_TOKENS", 8)
    monkeypatch.setattr("raygen.training.has_bf16", lambda device: False)
    torch.testing.assert_close(state(large=True), state(large=False), rtol=1e-4, atol=1e-6)
    assert passes.count(True) > 2 * passes.count(False)


def test_the_seed_decides_the_run():
    first, again, other = (trained(epochs=2, dropout=0.3, seed=seed) for seed in (1, 1, 2))
    assert first.history == again.history != other.history


def test_a_diverged_loss_advises_a_lower_learning_rate():
    with pytest.raises(Failed, match="lower the learning rate"):
        trained(epochs=5, learning_rate=1e30)
