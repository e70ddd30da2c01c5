"""Whole steps of PyTorch and JAX models, for `twofold bench --suite frameworks`.

    workloads.py NAME

It builds the model with random weights, and then takes orders on stdin, one a line. For a number it
runs that many steps, and answers with their times in seconds. For "end" it answers with a digest of
its last result and the device memory that its tensors took at most.
"""

import ctypes
import hashlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

Step = Callable[[], Any]

HALF = torch.bfloat16


def product() -> Step:
    left = torch.randn(8192, 8192, device="cuda", dtype=HALF)
    right = torch.randn_like(left)
    return lambda: (left @ right)[::64, ::64]


def resnet() -> Any:
    import torchvision

    return torchvision.models.resnet50().to("cuda", memory_format=torch.channels_last)


def images(batch: int) -> Any:
    return torch.randn(batch, 3, 224, 224, device="cuda").contiguous(
        memory_format=torch.channels_last
    )


def resnet_inference(batch: int) -> Step:
    model = resnet().half().eval().requires_grad_(False)
    inputs = images(batch).half()
    return lambda: model(inputs)


def llama() -> Any:
    from transformers import LlamaConfig, LlamaForCausalLM

    one_billion = LlamaConfig(
        vocab_size=32000,
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=32,
        num_key_value_heads=8,
    )
    with torch.device("cuda"):
        return LlamaForCausalLM(one_billion).to(HALF).eval().requires_grad_(False)


def llama_prefill() -> Step:
    model = llama()
    prompts = torch.randint(32000, (4, 2048), device="cuda")
    return lambda: model(prompts, use_cache=False, logits_to_keep=1).logits


def llama_generate() -> Step:
    model = llama()
    prompt = torch.randint(32000, (1, 32), device="cuda")
    return lambda: model.generate(prompt, max_new_tokens=8, do_sample=False, pad_token_id=0)


def training(model: Any, loss: Step) -> Step:
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    def step() -> Any:
        optimiser.zero_grad()
        with torch.autocast("cuda", HALF):
            value = loss()
        value.backward()
        optimiser.step()
        return value.detach()

    return step


def gpt2_training(deterministic: bool) -> Step:
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.use_deterministic_algorithms(deterministic)
    torch.utils.deterministic.fill_uninitialized_memory = False
    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config()).train()
    tokens = torch.randint(50257, (8, 1024), device="cuda")
    return training(model, lambda: model(tokens, labels=tokens).loss)


def resnet_training() -> Step:
    model, inputs = resnet(), images(128)
    classes = torch.randint(1000, (128,), device="cuda")
    return training(model, lambda: torch.nn.functional.cross_entropy(model(inputs), classes))


def as_graph(step: Step) -> Step:
    for _ in range(3):
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step()

    # It holds on to the step, whose tensors the graph reads.
    def replay(_captured: Step = step) -> Any:
        graph.replay()
        return result

    return replay


def weight_products(shared: bool) -> Step:
    weights = [torch.randn(8192, 8192, device="cuda", dtype=HALF).div_(90) for _ in range(16)]
    vector = torch.randn(1, 8192, device="cuda", dtype=HALF)
    share = getattr(ctypes.CDLL(None), "twofold_share", None)
    for matrix in weights if shared and share else []:
        assert share is not None
        share(ctypes.c_void_p(matrix.data_ptr()), ctypes.c_size_t(matrix.nbytes))

    def step() -> Any:
        value = vector
        for matrix in weights:
            value = torch.nn.functional.linear(value, matrix)
        return value

    return as_graph(step)


def libraries() -> Step:
    matrices = torch.randn(16, 256, 256, device="cuda")
    values = torch.randn(1 << 22, device="cuda")
    return lambda: torch.stack(
        [
            torch.linalg.solve(matrices, matrices.mT).sum(),
            torch.fft.fft2(matrices).abs().sum(),
            torch.bmm(matrices, matrices).sum(),
            values.sort().values[7],
            values.topk(50).values.sum(),
            (values > 0).nonzero().sum().float(),
            values.std(),
        ]
    )


def atomics() -> Step:
    values = torch.randn(1 << 22, device="cuda")
    bins = torch.randint(100, values.shape, device="cuda")
    return lambda: values.new_zeros(100).index_add_(0, bins, values) + values.cumsum(0)[-1]


WORKLOADS: dict[str, Callable[[], Step]] = {
    "product": product,
    "resnet-128": lambda: resnet_inference(128),
    "llama-prefill": llama_prefill,
    "gpt2-deterministic": lambda: gpt2_training(deterministic=True),
    "gpt2-training": lambda: gpt2_training(deterministic=False),
    "resnet-training": resnet_training,
    "resnet-1": lambda: resnet_inference(1),
    "llama-generate": llama_generate,
    "resnet-1-graph": lambda: as_graph(resnet_inference(1)),
    "weights": lambda: weight_products(shared=False),
    "weights-shared": lambda: weight_products(shared=True),
    "libraries": libraries,
    "atomics": atomics,
}


def serve(step: Step) -> None:
    result = torch.zeros(0)
    while (order := sys.stdin.readline().strip()).isdigit():
        seconds = []
        for _ in range(int(order)):
            torch.cuda.synchronize()
            start = time.perf_counter()
            result = step().cpu()
            torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start)
        print(json.dumps(seconds), flush=True)
    digest = hashlib.sha256(result.float().numpy().tobytes()).hexdigest()[:12]
    ending = {"digest": digest, "reserved_bytes": torch.cuda.max_memory_reserved()}
    print(json.dumps(ending), flush=True)


if __name__ == "__main__":
    torch.manual_seed(1)
    serve(WORKLOADS[sys.argv[1]]())
