"""Check that a real program gives the same results under Twofold, with no alarm.

The program runs unprotected first, which also fills its own kernel cache. Each protected run must
then print the same results, and have at least 95% of its launches protected.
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


def results_of(command, pattern):
    """Run a command, and return the parts of its output that match the pattern."""
    process = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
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
        if kernel["unprotected_reason"] is None and (not first or not second or first & second):
            sys.exit(f"the replicas were not on disjoint units: {kernel}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--twofold", required=True)
    parser.add_argument("--results", default=".+", help="matches the results in the output")
    parser.add_argument("--runs", type=int, default=1, help="under each scheme")
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        # The programs' own caches start empty. PoCL's only saves time, so it stays where it is.
        caches = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
        os.environ.setdefault("POCL_CACHE_DIR", str(caches / "pocl" / "kcache"))
        os.environ["XDG_CACHE_HOME"] = directory
        report = Path(directory) / "record.json"
        expected = results_of(arguments.command, arguments.results)
        for scheme in ["diverse", "diverse-full"] * arguments.runs:
            twofold = [arguments.twofold, "run", "--scheme", scheme, "--report", report, "--"]
            results = results_of(twofold + arguments.command, arguments.results)
            if results != expected:
                sys.exit(f"under {scheme} the results are {results}, not {expected}")
            check_record(json.loads(report.read_text()))


if __name__ == "__main__":
    main()
