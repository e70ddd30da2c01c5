"""Each rule of check_includes.py refuses an include, and lets a near twin pass."""

import tempfile
import unittest
from pathlib import Path

from check_includes import find_problems


def problems_of(source, header):
    name = header.removeprefix("src/").removeprefix("include/")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for path, text in ((header, ""), (source, f'#include <map>\n#include "{name}"\n')):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        return "\n".join(find_problems(root))


class Rules(unittest.TestCase):
    def test_only_one_direction_passes(self):
        for lower, upper in (
            ("src/runtime/memory/a.h", "src/runtime/launch/b.h"),
            ("src/runtime/injection/a.h", "src/runtime/b.h"),
            ("src/cli/a.h", "src/realtime/b.h"),
            ("src/cli/a.h", "src/cli/realtime/b.h"),
            ("include/twofold/session.h", "include/twofold/tiling.h"),
            ("src/cli/a.h", "bench/b.h"),
        ):
            with self.subTest(upper):
                self.assertEqual(problems_of(upper, lower), "")
                self.assertRegex(problems_of(lower, upper), f"^{lower}:2: .* is above")

    def test_the_compiler_stands_apart(self):
        self.assertIn("is above", problems_of("src/compiler/a.h", "src/device/b.h"))
        self.assertIn("of its own", problems_of("src/device/b.h", "src/compiler/a.h"))
        self.assertIn("is above", problems_of("src/compiler/a.h", "include/twofold/offload/item.h"))
        self.assertEqual(problems_of("src/compiler/a.h", "include/twofold/offload/abi.h"), "")

    def test_examples_and_public_headers_stay_outside(self):
        self.assertIn("not public", problems_of("examples/a.cpp", "src/runtime/b.h"))
        self.assertEqual(problems_of("examples/a.cpp", "src/support/b.h"), "")
        self.assertIn("only public", problems_of("include/twofold/tiling.h", "src/support/b.h"))

    def test_a_new_folder_needs_a_place(self):
        for source in ("src/new/a.h", "src/runtime/new/a.h"):
            self.assertIn("in no layer", problems_of(source, "src/support/b.h"))


if __name__ == "__main__":
    unittest.main()
