// The benchmark kernels, with a reference for each in double precision.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/device.h"

namespace twofold::bench {

struct Inputs {
  explicit Inputs(int side);

  int n;
  /// Random in [-1, 1).
  std::vector<float> a;
  std::vector<float> b;
};

struct Case {
  std::string name;
  std::string kernel;
  /// A height of 1 makes the grid one-dimensional.
  std::array<size_t, 2> group;
  /// The work grows with the cube of the side.
  bool cubic;
  bool inPaper;
  /// The output at (x, y) after one launch on an output of zeros.
  double (*expected)(const Inputs& inputs, int x, int y);

  Grid grid(int side) const;
  /// Compares a sample of the output with the reference, and throws if it is wrong.
  void verify(const Inputs& inputs, std::span<const float> output,
              const std::string& variant) const;
};

std::string kernelSource(Language language = Language::OpenCl);

/// All of them, or the one of that name.
std::vector<Case> casesNamed(const std::string& name);

}  // namespace twofold::bench
