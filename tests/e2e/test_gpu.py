"""The lookahead, embed and train with CUDA. These are collected only on a machine with an NVIDIA GPU."""

import json

import jobs
import numpy as np
import pytest
import torch
import torchvision
from jobs import COUNT, lookahead_of
from pictures import picture

TRAINING = """
    torch.use_deterministic_algorithms(True, warn_only=True)
    model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Dropout(), torch.nn.Linear(64, 1)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)

    def sample(path):
        return torch.rand(64) + read(path) % 100 / 100

    def fit(loader):
        losses = []
        for batch in itertools.chain(loader, loader):
            optimizer.zero_grad()
            loss = model(batch.cuda(non_blocking=True)).square().mean()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
            time.sleep(0.04)
        return losses
"""


@pytest.mark.alone
@pytest.mark.parametrize(
    "loader",
    [
        "DataLoader(Files(sample), 32, True, pin_memory=True)",
        "DataLoader(Files(sample), 32, True, pin_memory=True, num_workers=4)",
        "DataLoader(Files(lambda path: sample(path).cuda()), 32, True)",
    ],
)
def test_training_is_foreseen_and_its_losses_are_those_on_a_disk(feedfs, files, point, loader):
    script = TRAINING + f"\n    finish(fit({loader}), torch.rand((), device='cuda').item())"
    assert jobs.run(feedfs, script, point) == jobs.run_locally(feedfs, script, files)
    lookahead = lookahead_of(feedfs, point)
    assert not lookahead["problem"] and lookahead["files"] >= 0.9 * 2 * COUNT
    assert feedfs.status(point)["reads"]["waited"] < COUNT / 4


@pytest.mark.alone
def test_training_beside_nccl_is_foreseen_and_unchanged(feedfs, files, point):
    script = """
    torch.cuda.set_device(0)
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    model = torch.nn.parallel.DistributedDataParallel(model)
    dataset = Files(sample)
    losses = fit(DataLoader(dataset, 32, sampler=torch.utils.data.DistributedSampler(dataset), num_workers=4))
    torch.distributed.destroy_process_group()
    finish(losses)
    """
    feedfs.env["NCCL_SOCKET_IFNAME"] = "lo"
    assert jobs.run(feedfs, TRAINING + script, point) == jobs.run_locally(feedfs, TRAINING + script, files)
    lookahead = lookahead_of(feedfs, point)
    assert not lookahead["problem"] and lookahead["files"] >= 0.9 * 2 * COUNT


@pytest.mark.parametrize("counter", ["on_device", "pinned", "registered"])
def test_the_copy_changes_nothing_that_the_gpu_sees(feedfs, point, counter):
    script = f"""
        on_device, registered = torch.zeros(4096, device="cuda"), torch.zeros(4096)
        pinned = torch.zeros(4096).pin_memory()
        torch.cuda.cudart().cudaHostRegister(registered.data_ptr(), registered.nbytes, 0)

        def get(path):
            {counter}.add_(1)
            return read(path)

        train(DataLoader(Files(get), 32, shuffle=True))
        finish({counter}.cuda(non_blocking=True).unique().tolist())
    """
    assert jobs.run(feedfs, script, point)[0] == [COUNT]
    lookahead = lookahead_of(feedfs, point)
    assert lookahead["problem"] if counter == "on_device" else lookahead["files"] >= 0.9 * COUNT


def test_the_copy_holds_nothing_of_the_driver(feedfs, point):
    script = """
        def devices(pid):
            links = map(os.path.realpath, glob.glob(f"/proc/{pid}/fd/*"))
            return sum("/dev/nvidia" in line for line in [*open(f"/proc/{pid}/maps"), *links])

        torch.ones(8).pin_memory().cuda()
        batches = iter(DataLoader(Files(), 8, shuffle=True))
        next(batches)
        until(lambda: own_lookahead()["files"] > 0)
        finish(devices(TRAINER) > 0, [devices(pid) for pid in copies()])
    """
    assert jobs.run(feedfs, script, point)[:2] == [True, [0]]


def test_a_shuffle_on_the_gpu_is_unchanged(feedfs, files, point):
    script = """
        class Sampler:
            def __iter__(self):
                return iter(torch.randperm(len(PATHS), device="cuda").tolist())

        finish(train(DataLoader(Files(), 32, sampler=Sampler(), num_workers=2)))
    """
    assert jobs.run(feedfs, script, point) == jobs.run_locally(feedfs, script, files)


def test_embeddings_are_those_of_the_cpu_but_for_rounding(feedfs, s3):
    s3.put({f"{i}.png": picture(i) for i in range(100)})
    torch.jit.script(torchvision.models.resnet18().eval()).save(model := feedfs.home / "model.pt")
    rows = {}
    for device in ("cpu", "cuda"):
        output = feedfs.home / f"{device}.npy"
        said = feedfs.run("embed", "s3://data", "--model", model, "-o", output, "--device", device).stderr
        assert f"on {device}" in said
        rows[device] = np.load(output)
    assert np.allclose(rows["cuda"], rows["cpu"], rtol=0, atol=0.005 * abs(rows["cpu"]).max())


def test_training_on_the_gpu_follows_that_on_the_cpu(feedfs, s3):
    s3.put({f"{i % 2}/{i}.png": picture(i) for i in range(64)})
    command = [
        "train",
        feedfs.mount(),
        "--json",
        "--model=cnn",
        "--image-size=32",
        "--batch-size=16",
        "--device",
    ]
    cpu, cuda = (json.loads(feedfs.run(*command, device).stdout)["losses"] for device in ("cpu", "cuda"))
    assert len(cuda) == 4 and np.allclose(cuda, cpu, rtol=0.05)
