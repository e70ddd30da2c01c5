#include "bench/cases.h"

#include <algorithm>
#include <cmath>
#include <random>

#include <twofold/error.h>

#include "support/text.h"

namespace twofold {
namespace embedded {
std::string_view benchmarkKernels();
std::string_view multithreadingKernels();
std::string_view benchmarkPtx();
}  // namespace embedded

namespace bench {
namespace {

double product(const Inputs& in, int x, int y) {
  double sum = 0;
  for (int k = 0; k < in.n; ++k) sum += at(in.a, y * in.n + k) * at(in.b, k * in.n + x);
  return sum;
}

double transposedProduct(const Inputs& in, int x, int y) {
  double sum = 0;
  for (int k = 0; k < in.n; ++k) sum += at(in.a, y * in.n + k) * at(in.b, x * in.n + k);
  return sum;
}

double relu(const Inputs& in, int x, int y) { return std::max(at(in.a, y * in.n + x), 0.0); }

double lrn(const Inputs& in, int x, int y) {
  double squares = 0;
  for (int k = std::max(x - 2, 0); k <= std::min(x + 2, in.n - 1); ++k) {
    squares += std::pow(at(in.a, y * in.n + k), 2);
  }
  return at(in.a, y * in.n + x) * std::pow(2 + 1e-4 * squares, -0.75);
}

double matrixConvolution(const Inputs& in, int x, int y) {
  if (std::min(x, y) == 0 || std::max(x, y) == in.n - 1) return 0;
  double sum = 0;
  for (int tap = 0; tap < 9; ++tap) {
    sum += at(in.a, (y + tap / 3 - 1) * in.n + x + tap % 3 - 1) * at(in.b, tap);
  }
  return sum;
}

double vectorConvolution(const Inputs& in, int x, int y) {
  const int index = y * in.n + x;
  if (index < 2 || index >= in.n * in.n - 2) return 0;
  double sum = 0;
  for (int tap = 0; tap < 5; ++tap) sum += at(in.a, index + tap - 2) * at(in.b, tap);
  return sum;
}

double distance(const Inputs& in, int x, int y) {
  return std::hypot(at(in.a, y * in.n + x) - 0.25, at(in.b, y * in.n + x) + 0.5);
}

double stencil(const Inputs& in, int x, int y) {
  const int rows = in.n / 16;
  const int index = y * in.n + x;
  const auto inside = [](int place, int size) { return place > 0 && place < size - 1; };
  if (!inside(x, in.n) || !inside(y % rows, rows) || !inside(y / rows, 16)) return at(in.a, index);
  double sum = 0.4 * at(in.a, index);
  for (const int step : {1, in.n, rows * in.n})
    sum += 0.1 * (at(in.a, index - step) + at(in.a, index + step));
  return sum;
}

double saxpy(const Inputs& in, int x, int y) { return 0.5 * at(in.a, y * in.n + x); }

}  // namespace

Inputs::Inputs(int side)
    : n(side), a(static_cast<size_t>(side) * static_cast<size_t>(side)), b(a.size()) {
  std::minstd_rand random(static_cast<unsigned>(side));
  std::uniform_real_distribution<float> value(-1, 1);
  for (std::vector<float>* data : {&a, &b})
    std::ranges::generate(*data, [&] { return value(random); });
}

Grid Case::grid(int side) const {
  const auto n = static_cast<size_t>(side);
  if (group[1] == 1)
    return {.global = {n * n / cellsPerItem, 1, 1}, .local = Extent{group[0], 1, 1}};
  return {.dimensions = 2, .global = {n, n, 1}, .local = Extent{group[0], group[1], 1}};
}

void Case::verify(const Inputs& inputs, std::span<const float> output,
                  const std::string& variant) const {
  // An odd step, so that the sample visits every column.
  const size_t step = output.size() / 4096 | 1;
  for (size_t index = 0; index < output.size(); index += step) {
    const int place = static_cast<int>(index);
    const double wanted = expected(inputs, place % inputs.n, place / inputs.n);
    if (std::abs(output[index] - wanted) <= (cubic || cellsPerItem > 1 ? 1e-3 : 1e-5)) continue;
    throw Error(formatted("{} under {} gave {} at {}, not {}", name, variant, output[index], index,
                          wanted));
  }
}

std::string kernelSource([[maybe_unused]] Language language) {
#ifdef TWOFOLD_HAS_CUDA
  if (language == Language::Ptx) return std::string(embedded::benchmarkPtx());
#endif
  return std::string(embedded::benchmarkKernels()).append(embedded::multithreadingKernels());
}

std::vector<Case> casesNamed(const std::string& name) {
  return selectCases(
      {
          {"MxM", "mxm", {16, 16}, true, true, product},
          {"MxMtrans", "mxm_transposed", {16, 16}, true, true, transposedProduct},
          {"ReLU", "relu", {256, 1}, false, true, relu},
          {"LRN", "lrn", {32, 8}, false, true, lrn},
          {"Mconv", "convolve_matrix", {32, 8}, false, true, matrixConvolution},
          {"Vconv", "convolve_vector", {256, 1}, false, true, vectorConvolution},
          {"NN", "nearest_neighbour", {256, 1}, false, true, distance},
          {"Stencil", "stencil", {32, 8}, false, true, stencil},
          {"MxMtiled", "mxm_tiled", {16, 16}, true, false, product},
          {"saxpy", "saxpy", {256, 1}, false, false, saxpy},
      },
      name);
}

void expectSameBits(std::span<const float> output, std::span<const float> original,
                    const std::string& variant) {
  if (!std::ranges::equal(std::as_bytes(output), std::as_bytes(original)))
    throw Error(formatted("the output under {} differs from the original kernel's", variant));
}

std::vector<Case> selectCases(std::vector<Case> cases, const std::string& name) {
  std::vector<std::string> names;
  for (const Case& one : cases) {
    if (one.name == name) return {one};
    names.push_back(one.name);
  }
  if (name.empty()) return cases;
  throw UsageError(formatted("unknown case '{}'; choose from {}", name, join(names, ", ")));
}

}  // namespace bench
}  // namespace twofold
