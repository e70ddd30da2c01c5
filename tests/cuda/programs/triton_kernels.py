"""Run a Triton softmax or fp16 matrix product, and check it on the CPU.

PyTorch only allocates and copies here: its own kernels carry no PTX.
"""

import sys
import zlib

try:
    import torch
    import triton
    import triton.language as tl
except ImportError as error:
    print(f"this needs PyTorch and Triton: {error}")
    sys.exit(77)


@triton.jit
def softmax_rows(out, values, columns, block: tl.constexpr):
    offsets = tl.program_id(0) * columns + tl.arange(0, block)
    inside = tl.arange(0, block) < columns
    row = tl.load(values + offsets, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(out + offsets, powers / tl.sum(powers, axis=0), mask=inside)


@triton.jit
def multiply_tiles(out, a, b, side, tile: tl.constexpr, depth: tl.constexpr):
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    columns = tl.program_id(1) * tile + tl.arange(0, tile)
    total = tl.zeros((tile, tile), dtype=tl.float32)
    for start in range(0, side, depth):
        inner = start + tl.arange(0, depth)
        left = tl.load(a + rows[:, None] * side + inner[None, :])
        right = tl.load(b + inner[:, None] * side + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(out + rows[:, None] * side + columns[None, :], total.to(tl.float16))


def softmax():
    values = torch.randn(1823, 781)
    out = torch.empty(values.shape, device="cuda")
    softmax_rows[(values.shape[0],)](out, values.cuda(), values.shape[1], block=1024)
    torch.testing.assert_close(out.cpu(), torch.softmax(values, dim=1))
    return out


def matmul():
    side, tile = 1024, 64
    a, b = torch.randn(2, side, side).half()
    out = torch.empty(a.shape, dtype=torch.float16, device="cuda")
    multiply_tiles[(side // tile, side // tile)](out, a.cuda(), b.cuda(), side, tile=tile, depth=32)
    torch.testing.assert_close(out.cpu().float(), a.float() @ b.float(), atol=1e-2, rtol=2e-3)
    return out


def main():
    if not torch.cuda.is_available():
        print("this needs a CUDA device")
        sys.exit(77)
    torch.manual_seed(1)
    result = {"softmax": softmax, "matmul": matmul}[sys.argv[1]]()
    print(f"{sys.argv[1]} {zlib.crc32(result.cpu().numpy().tobytes()):08x}")


if __name__ == "__main__":
    main()
