"""Whole steps of PyTorch models, for `twofold bench --suite frameworks`.

    workloads.py NAME [DEVICE]

It imports what the workload needs without touching the device, so that many can start at once. Then
it takes orders on stdin, one a line, and answers each with a line of JSON.

    check     {"missing": why the workload cannot run here, or null}
    memory    {"used_bytes": what all processes together hold of the device's memory}
    build     {}, once it has built the model with random weights
    a number  the times of that many steps, in seconds
    end       {"digest": of the last result, "reserved_bytes": the most that its tensors took}
"""

import contextlib
import ctypes
import hashlib
import importlib
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

# The order "check" reports its absence.
with contextlib.suppress(ImportError):
    import torch

Step = Callable[[], Any]


def product() -> Step:
    left = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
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
        return LlamaForCausalLM(one_billion).to(torch.bfloat16).eval().requires_grad_(False)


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
        with torch.autocast("cuda", torch.bfloat16):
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
    weights = [
        torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16).div_(90) for _ in range(16)
    ]
    vector = torch.randn(1, 8192, device="cuda", dtype=torch.bfloat16)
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


class Workload(NamedTuple):
    build: Callable[[], Step]
    modules: tuple[str, ...] = ()


VISION = ("torchvision",)
LLAMA = ("transformers.models.llama.modeling_llama",)
GPT2 = ("transformers.models.gpt2.modeling_gpt2",)

WORKLOADS = {
    "product": Workload(product),
    "resnet-128": Workload(lambda: resnet_inference(128), VISION),
    "llama-prefill": Workload(llama_prefill, LLAMA),
    "gpt2-deterministic": Workload(lambda: gpt2_training(deterministic=True), GPT2),
    "gpt2-training": Workload(lambda: gpt2_training(deterministic=False), GPT2),
    "resnet-training": Workload(resnet_training, VISION),
    "resnet-1": Workload(lambda: resnet_inference(1), VISION),
    "llama-generate": Workload(llama_generate, LLAMA),
    "resnet-1-graph": Workload(lambda: as_graph(resnet_inference(1)), VISION),
    "weights": Workload(lambda: weight_products(shared=False)),
    "weights-shared": Workload(lambda: weight_products(shared=True)),
    "libraries": Workload(libraries),
    "atomics": Workload(atomics),
}


def import_modules(workload: Workload) -> str | None:
    """Returns what is missing, if anything is."""
    try:
        for module in ("torch", *workload.modules):
            importlib.import_module(module)
    except ImportError as error:
        return str(error)
    return None if torch.version.cuda else "this PyTorch is built without CUDA"


def serve(workload: Workload, device: int, answer: Callable[[Any], None]) -> None:
    missing = import_modules(workload)
    step: Step | None = None
    result: Any = None
    for order in map(str.strip, sys.stdin):
        if order == "check":
            answer({"missing": missing})
        elif missing:
            sys.exit(missing)
        elif order == "memory":
            free, total = torch.cuda.mem_get_info(device)
            answer({"used_bytes": total - free})
        elif order == "build":
            torch.cuda.set_device(device)
            torch.manual_seed(1)
            step = workload.build()
            answer({})
        elif order.isdigit() and step is not None:
            seconds = []
            for _ in range(int(order)):
                torch.cuda.synchronize()
                start = time.perf_counter()
                result = step().cpu()
                torch.cuda.synchronize()
                seconds.append(time.perf_counter() - start)
            # Cores differ in speed, so the processes that are compared take turns on one. The
            # threads that the first steps have started stay free.
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
            answer(seconds)
        elif order == "end" and result is not None:
            digest = hashlib.sha256(result.float().numpy().tobytes()).hexdigest()[:12]
            answer({"digest": digest, "reserved_bytes": torch.cuda.max_memory_reserved()})
            return
        else:
            sys.exit(f"the order {order!r} is unknown, or comes too early")


def main() -> None:
    # What a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    serve(
        WORKLOADS[sys.argv[1]],
        int(sys.argv[2]) if len(sys.argv) > 2 else 0,
        lambda value: print(json.dumps(value), file=answers, flush=True),
    )


if __name__ == "__main__":
    main()
