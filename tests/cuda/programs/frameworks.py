"""Small programs that use the frameworks as their users do. Each checks itself, and prints what an
unprotected run must print too.

    frameworks.py NAME
"""

import os
import sys


def digest(tensor):
    import hashlib

    return hashlib.sha256(tensor.detach().float().cpu().numpy().tobytes()).hexdigest()[:12]


def perceptron():
    import torch

    torch.manual_seed(1)
    layers = [torch.nn.Linear(256, 512), torch.nn.GELU(), torch.nn.LayerNorm(512)]
    return torch.nn.Sequential(*layers, torch.nn.Linear(512, 10)).cuda()


def infer_resnet():
    import torch
    import torchvision

    torch.manual_seed(1)
    model = torchvision.models.resnet50().eval()
    images = torch.randn(8, 3, 224, 224)
    with torch.no_grad():
        expected = model(images[:1])
        found = model.cuda()(images.cuda())[:1].cpu()
    torch.testing.assert_close(found, expected, rtol=0.05, atol=0.02 * expected.abs().max().item())


def random_numbers():
    import torch

    torch.manual_seed(7)
    noise = torch.randn(1 << 22, device="cuda")
    dropped = torch.nn.functional.dropout(noise, 0.3)
    print(digest(noise), digest(dropped), digest(torch.randint(1000, (1 << 20,), device="cuda")))


def compiled(mode=None):
    import torch

    model = perceptron()
    fast = torch.compile(model, mode=mode)
    with torch.no_grad():
        for _ in range(8):
            inputs = torch.randn(64, 256, device="cuda")
            torch.testing.assert_close(fast(inputs).cpu(), model(inputs).cpu(), rtol=1e-3, atol=1e-3)


def fit(model, batches):
    import torch

    optimiser = torch.optim.Adam(model.parameters(), lr=1e-3)
    losses = []
    for inputs, classes in batches:
        loss = torch.nn.functional.cross_entropy(
            model(inputs.cuda(non_blocking=True)), classes.cuda(non_blocking=True)
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert sum(losses[-5:]) < sum(losses[:5]), losses


def examples(count):
    import torch

    torch.manual_seed(2)
    inputs = torch.randn(count, 256)
    return torch.utils.data.TensorDataset(inputs, inputs[:, :10].argmax(1))


def data_loader():
    import torch

    loader = torch.utils.data.DataLoader(examples(8192), 64, num_workers=2, pin_memory=True)
    fit(perceptron(), loader)


def distributed():
    import torch

    torch.distributed.init_process_group("nccl")
    model = torch.nn.parallel.DistributedDataParallel(perceptron())
    fit(model, torch.utils.data.DataLoader(examples(4096), 64))
    total = torch.ones(1024, device="cuda") * 3
    torch.distributed.all_reduce(total, torch.distributed.ReduceOp.AVG)
    assert total.sum().item() == 3 * 1024
    torch.distributed.destroy_process_group()


def double_in_place(tensor):
    import torch

    tensor.mul_(2)
    torch.cuda.synchronize()


def shared_tensor():
    import torch

    tensor = torch.arange(1000.0, device="cuda") + 1
    child = torch.multiprocessing.get_context("spawn").Process(
        target=double_in_place, args=(tensor,)
    )
    child.start()
    child.join()
    assert child.exitcode == 0
    assert (tensor + 1).sum().item() == 1000 * 1002


def late_collisions():
    """The gradient of a gather adds with atomics, which shows only once indices repeat."""
    import torch

    torch.manual_seed(3)
    table = torch.randn(4096, 64, device="cuda", requires_grad=True)
    weights = torch.randn(4096, 64, device="cuda")
    for step in range(1100):
        rows = torch.arange(4096, device="cuda") % (4096 if step < 1000 else 7)
        (table.index_select(0, rows) * weights).sin().sum().backward()
        with torch.no_grad():
            table -= 1e-3 * table.grad
            table.grad = None
        assert table.sum().isfinite().item()


def late_duplicates():
    """Which of several stores to one place prevails is open. It has too much for a checkpoint."""
    import torch

    ballast = torch.zeros(3 << 30, dtype=torch.uint8, device="cuda")
    values = torch.rand(1 << 20, device="cuda")
    stores = [
        lambda target, places: target.index_put_((places,), values),
        lambda target, places: target.index_copy_(0, places, values),
        lambda target, places: target.scatter_(0, places, values),
    ]
    for step in range(320):
        places = torch.arange(len(values), device="cuda") % (len(values) if step < 300 else 1009)
        for store in stores:
            assert store(torch.zeros_like(values), places)[:1009].cpu().max() > 0
    assert not ballast.any()


def many_launches():
    import torch

    model = perceptron().requires_grad_(False)
    inputs = torch.randn(16, 256, device="cuda")
    expected = model(inputs).cpu()
    for _ in range(int(os.environ.get("ROUNDS", "10"))):
        for _ in range(1000):
            found = model(inputs)
        assert torch.equal(found.cpu(), expected)


def jax_training():
    import jax
    import jax.numpy as jnp

    keys = jax.random.split(jax.random.key(0), 3)
    weights = [jax.random.normal(key, (512, 512)) / 23 for key in keys[:2]]
    inputs = jax.random.normal(keys[2], (256, 512))

    def loss(weights):
        hidden = jax.nn.gelu(inputs @ weights[0])
        return jnp.mean((jax.nn.softmax(hidden @ weights[1]) * 100 - inputs) ** 2)

    @jax.jit
    def step(weights):
        value, slopes = jax.value_and_grad(loss)(weights)
        return [w - 0.5 * slope for w, slope in zip(weights, slopes, strict=True)], value

    losses = []
    for _ in range(200):
        weights, value = step(weights)
        losses.append(float(value))
    assert jax.default_backend() == "gpu"
    assert losses[-1] < losses[0], losses


def cupy_libraries():
    import cupy
    import cupyx.scipy.sparse
    import numpy

    values = numpy.random.default_rng(1).standard_normal((512, 512), dtype=numpy.float32)
    for _ in range(4):
        spectrum = cupy.fft.fft2(cupy.asarray(values)).get()
        numpy.testing.assert_allclose(spectrum, numpy.fft.fft2(values), atol=0.05)
        assert (cupy.sort(cupy.asarray(values).ravel()).get() == numpy.sort(values.ravel())).all()
        thin = numpy.where(values > 2, values, 0)
        sparse = cupyx.scipy.sparse.csr_matrix(cupy.asarray(thin))
        numpy.testing.assert_allclose((sparse @ cupy.asarray(values)).get(), thin @ values, atol=0.01)
        numpy.testing.assert_allclose((sparse @ sparse).toarray().get(), thin @ thin, atol=0.01)


def tensor_maps():
    import torch
    import triton
    import triton.language as tl
    from triton.tools.tensor_descriptor import TensorDescriptor

    globals()["tl"] = tl

    @triton.jit
    def product(left, right, out, depth):
        row, column = tl.program_id(0) * 64, tl.program_id(1) * 64
        total = tl.zeros((64, 64), tl.float32)
        for at in range(0, depth, 64):
            total += tl.dot(left.load([row, at]), right.load([at, column]))
        out.store([row, column], total.to(tl.float16))

    matrices = [torch.randn(1024, 1024, device="cuda", dtype=torch.float16) for _ in range(3)]
    for _ in range(4):
        product[16, 16](*(TensorDescriptor.from_tensor(one, [64, 64]) for one in matrices), 1024)
    expected = matrices[0] @ matrices[1]
    torch.testing.assert_close(matrices[2].cpu(), expected.cpu(), rtol=0.01, atol=0.1)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
