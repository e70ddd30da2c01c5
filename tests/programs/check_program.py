"""Check that a real program gives the same results under Twofold, with no alarm.

The program runs unprotected first, which also fills its own kernel cache. Each protected run must
then print the same results, and have at least 95% of its launches protected. A program that
exits with status 77 has said what it lacks, and the test is skipped.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

LEAST_PROTECTED = 0.95
SKIPPED = 77
FAULT_DETECTED = 86


def results_of(command, pattern):
    """Run a command, and return the parts of its output that match the pattern."""
    process = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if process.returncode == SKIPPED:
        print(process.stdout)
        sys.exit(SKIPPED)
    results = re.findall(pattern, process.stdout, re.MULTILINE)
    if process.returncode != 0 or not results:
        sys.exit(f"{process.stdout}\n{command} gave status {process.returncode}, results {results}")
    return results


def check_record(record):
    launches = record["launches"]
    if record["faults"]["detected"] != 0:
        sys.exit("false alarm")
    if launches["total"] == 0 or launches["protected"] < LEAST_PROTECTED * launches["total"]:
        sys.exit(f"too few launches were protected: {launches}")
    for kernel in record["kernels"]:
        first, second = map(set, kernel["units"])
        diverse = kernel["unprotected_reason"] is None and kernel["scheme"].startswith("diverse")
        if diverse and (not first or not second or first & second):
            sys.exit(f"the replicas were not on disjoint units: {kernel}")


def check_total(record, counter, command):
    """Compare the record's launches with the kernels that CUPTI counts in an unprotected run."""
    environment = os.environ | {"CUDA_INJECTION64_PATH": counter}
    process = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    counts = re.findall(r"CUPTI counted (\d+) kernels", process.stderr)
    total = record["launches"]["total"]
    if not counts or sum(map(int, counts)) != total:
        sys.exit(f"{process.stderr}\nthe record has {total} launches, and CUPTI counted {counts}")
    print(f"CUPTI agrees on {total} launches")


def check_fault(twofold, fault, report, command):
    options = ["run", "--fault", fault, "--on-mismatch", "stop", "--report", report, "--"]
    status = subprocess.run([twofold, *options, *command], check=False).returncode
    if status != FAULT_DETECTED or json.loads(report.read_text())["faults"]["detected"] == 0:
        sys.exit(f"with the fault {fault} the status is {status}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--twofold", required=True)
    parser.add_argument("--results", default=".+", help="matches the results in the output")
    parser.add_argument("--schemes", default="diverse,diverse-full")
    parser.add_argument("--runs", type=int, default=1, help="under each scheme")
    parser.add_argument("--fault", help="plant this in one more run, which must then be stopped")
    parser.add_argument("--kernel-counter", help="a CUDA injection library that counts kernels")
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        # The programs' own caches start empty. PoCL's only saves time, so it stays where it is.
        caches = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
        os.environ.setdefault("POCL_CACHE_DIR", str(caches / "pocl" / "kcache"))
        os.environ["XDG_CACHE_HOME"] = directory
        os.environ["CUPY_CACHE_DIR"] = f"{directory}/cupy"
        os.environ["TRITON_CACHE_DIR"] = f"{directory}/triton"
        report = Path(directory) / "record.json"
        expected = results_of(arguments.command, arguments.results)
        for scheme in arguments.schemes.split(",") * arguments.runs:
            twofold = [arguments.twofold, "run", "--scheme", scheme, "--report", report, "--"]
            results = results_of(twofold + arguments.command, arguments.results)
            if results != expected:
                sys.exit(f"under {scheme} the results are {results}, not {expected}")
            record = json.loads(report.read_text())
            check_record(record)
        if arguments.fault:
            check_fault(arguments.twofold, arguments.fault, report, arguments.command)
        if arguments.kernel_counter:
            check_total(record, arguments.kernel_counter, arguments.command)


if __name__ == "__main__":
    main()
