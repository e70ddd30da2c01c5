"""Times how long `twofold watch` takes to name an SM that errs, and plots that.

    detection.py BUILD_FOLDER NUMBER_OF_SMS PLOT.svg

It needs an idle NVIDIA GPU, matplotlib, and the tests' CUDA client, whose kernel it loads as machine
code. Each time is that of the whole command, with the start of CUDA.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUDGETS = (0.5, 1, 2)
RESULTS_PER_ERROR = (10**3, 10**4, 10**5, 10**6)
REPEATS = 3
UNITS = 20
PATIENCE_SECONDS = 30


class Job:
    def __init__(self, build: Path, folder: Path) -> None:
        self.twofold = build / "bin/twofold"
        self.client = build / "tests/cuda_client_dlopen"
        self.record = folder / "record.json"
        self.misses = 0
        self.environment = os.environ | {"CLIENT_CUBINS": str(folder)}
        subprocess.run([self.client, "WriteCubin", folder / "watched.ptx", "watched.ptx"], check=True)

    def seconds_to_name(self, unit: int, results: int, budget: float) -> float:
        options = ["--budget", f"{budget}%", "--on-mismatch", "stop", "--report", str(self.record)]
        job = [str(self.client), "ErringUnit", str(unit), str(results), str(PATIENCE_SECONDS)]
        start = time.perf_counter()
        watched = subprocess.run(
            [self.twofold, "watch", *options, "--", *job],
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.perf_counter() - start
        named = [event["bad_units"] for event in json.loads(self.record.read_text())["faults"]["events"]]
        if named == [[unit]]:
            return seconds
        self.misses += 1
        print(f"SM {unit}, one error in {results}, budget {budget}%: it named {named}", file=sys.stderr)
        print(watched.stderr, file=sys.stderr)
        return max(seconds, PATIENCE_SECONDS)


def plot(means: dict[float, list[float]], path: str) -> None:
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "twofold"})
    figure, axes = pyplot.subplots(figsize=(6, 3.4), layout="constrained")
    for budget, seconds in means.items():
        axes.loglog(RESULTS_PER_ERROR, seconds, marker="o", label=f"--budget {budget}%")
    axes.set(xlabel="results of the bad SM for each wrong one", ylabel="seconds until it is named")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.grid(which="both", alpha=0.25)
    axes.legend()
    figure.savefig(path, metadata={"Creator": None, "Date": None})


def main() -> None:
    build, units, path = sys.argv[1], int(sys.argv[2]), sys.argv[3]
    draw = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        job = Job(Path(build), Path(folder))
        times = [job.seconds_to_name(unit, 1000, 1) for unit in draw.sample(range(units), UNITS)]
        print(f"{UNITS} SMs at one error in 1,000 and 1%: {min(times):.2f} to {max(times):.2f} s")
        means: dict[float, list[float]] = {}
        for budget in BUDGETS:
            means[budget] = [
                statistics.mean(
                    job.seconds_to_name(draw.randrange(units), results, budget)
                    for _ in range(REPEATS)
                )
                for results in RESULTS_PER_ERROR
            ]
            print(f"{budget}%:", *(f"{seconds:.2f} s" for seconds in means[budget]))
    plot(means, path)
    if job.misses:
        sys.exit(f"{job.misses} runs did not name their SM, and count as {PATIENCE_SECONDS} s")


if __name__ == "__main__":
    main()
