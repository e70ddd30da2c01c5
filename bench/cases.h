// The benchmark kernels, with a reference for each in double precision.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "device/device.h"

namespace twofold::bench {

struct Inputs {
  explicit Inputs(int side);

  int n;
  /// Random in [-1, 1).
  std::vector<float> a;
  std::vector<float> b;
};

inline double at(const std::vector<float>& data, int index) {
  return data.at(static_cast<size_t>(index));
}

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
  /// Of a one-dimensional grid.
  size_t cellsPerItem = 1;

  Grid grid(int side) const;
  /// Compares a sample of the output with the reference, and throws if it is wrong.
  void verify(const Inputs& inputs, std::span<const float> output,
              const std::string& variant) const;
};

std::string kernelSource(Language language = Language::OpenCl);

/// All of them, or the one of that name.
std::vector<Case> selectCases(std::vector<Case> cases, const std::string& name);
std::vector<Case> casesNamed(const std::string& name);
std::vector<Case> multithreadingCases(const std::string& name);
/// Stores each result twice, which shows what a hash by XOR misses.
Case pairedStoresCase();

/// Throws unless they are equal.
void expectSameBits(std::span<const float> output, std::span<const float> original,
                    const std::string& variant);

}  // namespace twofold::bench
