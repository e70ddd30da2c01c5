"""Run generated kernels whose control flow is dense with barriers, and compare each with the host.

The same branch is often taken on both sides of a barrier, and the statements are tiny, so that the
optimiser leaves blocks with nothing but a barrier or a branch. PoCL miscompiles about one such
kernel in fifty by itself, so the reference is the same kernel in Python, with a generator for each
work-item.

Arguments are seeds, or ranges as in 1-100. With --plain, barriers lie in no branch or inner loop.
Unprotected, some of the kernels never end.
"""

import argparse
import random
import sys

import numpy as np
import pyopencl as cl

GROUP_SIZE = 8
GROUPS = 3
A, B = 2, 1
OUT = f"out[g * {GROUP_SIZE} + t]"
BARRIER = ("barrier",)


class Generator:
    """In the text, t is the work-item, g its group, and `own` has a local word for each."""

    def __init__(self, seed, plain):
        self.random = random.Random(seed)
        self.plain = plain
        self.loops_made = 0

    def counter(self, letter):
        self.loops_made += 1
        return f"{letter}{self.loops_made}"

    def uniform(self, counters):
        return self.random.choice(["a", "b", "g", "2", "3"] + counters * 3)

    def divergent_test(self, counters):
        above = "t > " + (counters[-1] if counters else "b")
        below = "t < " + self.uniform(counters)
        tests = ["t == 0", "t == 0", "t < 4", "t > a", above, above, below, "t % 2 == 1"]
        return self.random.choice(tests)

    def statement(self, counters, depth=0):
        kind, factor = self.random.random(), self.random.randrange(3, 99, 2)
        if kind < 0.3 and depth < 2:
            counter = self.counter("j")
            end = self.random.choice([self.uniform(counters), self.uniform(counters) + " + 1", "t"])
            return ("for", counter, end, [self.statement([*counters, counter], 2)])
        if kind < 0.4 and depth < 2:
            tests = [self.divergent_test(counters), self.uniform(counters) + " > 1"]
            return ("if", self.random.choice(tests), [self.statement(counters, depth + 1)], [])
        if kind < 0.5:
            return ("set", "v", f"v * {factor} + own[t]")
        target = OUT if kind < 0.6 else "own[t]"
        return ("set", target, f"{target} * {factor} + {self.uniform(counters)}")

    def steps(self, counters, depth=0):
        """Statements that all work-items of a group reach together."""
        steps = []
        test = self.divergent_test(counters)
        for _ in range(self.random.randint(2, 4) if depth == 0 else self.random.randint(1, 3)):
            kind = self.random.random()
            if kind < 0.22 and depth < (1 if self.plain else 2):
                counter = self.counter("i")
                end = self.random.choice([self.uniform(counters), "15"])
                steps.append(("for", counter, end, self.steps([*counters, counter], depth + 1)))
            elif kind < 0.34 and self.plain:
                counter = self.counter("j")
                body = [self.statement([*counters, counter])]
                steps.append(("for", counter, self.uniform(counters), body))
            elif kind < 0.34 and depth < 2:
                condition = self.uniform(counters) + " > 1"
                then = self.steps(counters, depth + 1)
                otherwise = self.steps(counters, depth + 1) if self.random.random() < 0.3 else []
                steps.append(("if", condition, then, otherwise))
            elif kind < 0.42:
                steps += [BARRIER, ("set", "v", f"v * 3 + own[(t + 1) % {GROUP_SIZE}]"), BARRIER]
            else:
                if self.random.random() < 0.3:
                    test = self.divergent_test(counters)
                then = [self.statement(counters) for _ in range(self.random.randint(1, 2))]
                otherwise = [self.statement(counters)] if self.random.random() < 0.25 else []
                steps.append(("if", test, then, otherwise))
                if self.random.random() < 0.85:
                    steps.append(BARRIER)
        return steps

    def kernel(self):
        last = ("set", OUT, f"{OUT} + v + own[t]")
        return [("set", "own[t]", "t + 5"), BARRIER, *self.steps([]), last]


def in_opencl(block):
    text = ""
    for statement in block:
        match statement:
            case ("barrier",):
                text += "barrier(CLK_LOCAL_MEM_FENCE);\n"
            case ("set", target, value):
                text += f"{target} = {value};\n"
            case ("for", i, end, body):
                text += f"for (int {i} = 0; {i} < {end}; ++{i}) {{\n{in_opencl(body)}}}\n"
            case ("if", test, then, otherwise):
                text += f"if ({test}) {{\n{in_opencl(then)}}} else {{\n{in_opencl(otherwise)}}}\n"
    return text


def run_item(block, names):
    """Yield at each barrier."""
    for statement in block:
        match statement:
            case ("barrier",):
                yield True
            case ("set", target, value):
                exec(f"{target} = ({value}) % 2**32", names)
            case ("for", counter, end, body):
                for names[counter] in range(eval(end, names)):
                    yield from run_item(body, names)
            case ("if", test, then, otherwise):
                yield from run_item(then if eval(test, names) else otherwise, names)


def on_host(block):
    out = list(range(GROUPS * GROUP_SIZE))
    for group in range(GROUPS):
        shared = {"out": out, "own": [0] * GROUP_SIZE, "a": A, "b": B, "g": group, "v": 1}
        items = [run_item(block, shared | {"t": item}) for item in range(GROUP_SIZE)]
        while sum(next(item, False) for item in items):
            pass
    return out


def source_of(block):
    return (
        "kernel void shape(global uint* out, local uint* own, int a, int b) {\n"
        f"int t = get_local_id(0), g = get_group_id(0);\nuint v = 1;\n{in_opencl(block)}}}"
    )


def on_device(block, queue):
    out = np.arange(GROUPS * GROUP_SIZE, dtype=np.uint32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=out)
    kernel = cl.Program(queue.context, source_of(block)).build(cache_dir=False).shape
    own = cl.LocalMemory(4 * GROUP_SIZE)
    kernel(queue, out.shape, (GROUP_SIZE,), buffer, own, np.int32(A), np.int32(B))
    cl.enqueue_copy(queue, out, buffer)
    return list(out)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plain", action="store_true")
    parser.add_argument("seeds", nargs="+", type=lambda text: [*map(int, text.split("-"))])
    arguments = parser.parse_args()
    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    wrong = []
    for ends in arguments.seeds:
        for seed in range(ends[0], ends[-1] + 1):
            print(f"seed {seed}", flush=True)
            block = Generator(seed, arguments.plain).kernel()
            if on_device(block, queue) != on_host(block):
                print(source_of(block))
                wrong.append(seed)
    if wrong:
        sys.exit(f"these seeds give wrong results: {wrong}")


if __name__ == "__main__":
    main()
