"""Fails on an include that points upward. Usage: check_includes.py ROOT"""

import re
import sys
from pathlib import Path

# A folder may include only itself and those before it. A file belongs to the longest that it is in.
LAYERS = [
    "include/twofold",
    "src/support",
    "src/manifest",
    "src/ptx",
    "src/compiler",
    "src/device",
    "src/record",
    "src/report",
    "src/runtime/config",
    "src/runtime/kernels",
    "src/runtime/memory",
    "src/runtime/units",
    "src/runtime/check",
    "src/runtime/launch",
    "src/runtime/recovery",
    "src/runtime/unchanged",
    "src/runtime/sampling",
    "src/runtime/guards",
    "src/runtime/injection",
    "src/runtime",
    "src/api",
    "src/launcher",
    "src/intercept",
    "src/monitor",
    "src/campaign",
    "src/screen",
    "src/cli",
    # The optional components come last, so that the core builds without them.
    "src/realtime",
    "src/intercept/gles",
    "src/cli/realtime",
    "src/offload",
    "src/vision",
    "examples",
    "bench",
]

# A component's public headers belong to it. The compiler shares abi.h with offload.
PUBLIC_HEADERS = {
    r"(schedule|service|tiling|governor)\.h": "src/realtime",
    r"offload(\.h|/(?!abi\.h).*)": "src/offload",
    r"(image|rays)(\.h|/.*)": "src/vision",
}

# Beside the public headers, examples may use these for files, text and tables.
FOR_EXAMPLES = ("include/", "examples/", "src/support/", "src/report/")
# The library offers no way to read a scheme's name, or to write a PNG file without offloading.
ALSO_FOR_EXAMPLES = {
    ("examples/rays/main.cpp", "src/runtime/config/settings.h"),
    ("examples/rays/outputs.cpp", "src/vision/image/codec.h"),
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
SUFFIXES = {".c", ".cl", ".cpp", ".cu", ".h"}


def layer_of(path):
    for pattern, layer in PUBLIC_HEADERS.items():
        if re.fullmatch("include/twofold/" + pattern, path):
            return layer
    layer = max((name for name in LAYERS if path.startswith(name + "/")), key=len, default=None)
    # A new folder of the runtime needs a place of its own.
    return None if layer == "src/runtime" and path.count("/") > 2 else layer


def objection(source, header):
    """Why the one may not include the other, or None."""
    user, used = layer_of(source), layer_of(header)
    if used is None:
        return "that is in no layer"
    if LAYERS.index(used) > LAYERS.index(user):
        return f"{used} is above {user}"
    if used == "src/compiler" and user != used:
        return "the compiler is a process of its own"
    if source.startswith("include/") and not header.startswith("include/"):
        return "a public header may include only public ones"
    if user == "examples" and not header.startswith(FOR_EXAMPLES):
        return None if (source, header) in ALSO_FOR_EXAMPLES else "it is not public"
    return None


def resolve(root, file, name):
    """The header's path from the root, or None if it is another project's."""
    for folder in (file.parent, root / "src", root / "include", root / "examples", root):
        header = (folder / name).resolve()
        if header.is_file() and header.is_relative_to(root):
            return header.relative_to(root).as_posix()
    return None


def problems_in(root, file):
    source = file.relative_to(root).as_posix()
    if layer_of(source) is None:
        yield f"{source}: its folder is in no layer"
        return
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
        include = INCLUDE.match(line)
        header = include and resolve(root, file, include[1])
        if header and (reason := objection(source, header)):
            yield f"{source}:{number}: includes {include[1]}, but {reason}"


def find_problems(root):
    root = root.resolve()
    tops = ("include", "src", "examples", "bench")
    files = sorted(file for top in tops for file in (root / top).rglob("*") if file.suffix in SUFFIXES)
    if not files:
        return [f"{root} holds no source"]
    return [problem for file in files for problem in problems_in(root, file)]


if __name__ == "__main__":
    sys.exit("\n".join(find_problems(Path(sys.argv[1]))) or None)
