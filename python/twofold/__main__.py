"""The `twofold` command, which becomes the program of that name inside this package."""

import os
import signal
import sys
from pathlib import Path


def _initial_environment() -> dict[bytes, bytes]:
    """Python may have added LC_CTYPE to its own, which must not reach the protected program."""
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return dict(os.environb)
    parts = (entry.partition(b"=") for entry in entries)
    return {name: value for name, equals, value in parts if name and equals}


def main() -> None:
    program = Path(__file__).parent / "bin" / "twofold"
    # Python ignores these, and the protected program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(program, ["twofold", *sys.argv[1:]], _initial_environment())
    except OSError as error:
        print(f"twofold: cannot start {program}: {error.strerror}", file=sys.stderr)
        sys.exit(125)


if __name__ == "__main__":
    main()
