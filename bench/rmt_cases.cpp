// The references for rmt_kernels.cl.
#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "bench/cases.h"

namespace twofold::bench {
namespace {

double fft(const Inputs& in, int x, int y) {
  const int index = y * in.n + x;
  std::complex<double> sum;
  for (int point = 0; point < 512; ++point) {
    const int from = index / 1024 * 512 + point;
    sum += std::complex(at(in.a, from), at(in.b, from)) *
           std::polar(1.0, -std::numbers::pi * point * (index % 512) / 256);
  }
  return index % 1024 < 512 ? sum.real() : sum.imag();
}

// In single precision, as the kernels choose their indices.
int scaled(double fraction, int most) {
  return static_cast<int>(static_cast<float>(std::abs(fraction)) * static_cast<float>(most));
}

double spmv(const Inputs& in, int x, int y) {
  const int row = y * in.n + x;
  const int rows = in.n * in.n / 64;
  if (row >= rows) return 0;
  double sum = 0;
  for (int entry = row * 64; entry < row * 64 + 64; ++entry)
    sum += at(in.a, entry) * at(in.a, scaled(at(in.b, entry), rows - 1));
  return sum;
}

double crossSections(const Inputs& in, int x, int y) {
  const int points = in.n * in.n / 8;
  const auto [kind, lookup] = std::div(y * in.n + x, points);
  if (kind == 7) return 0;
  const auto energyAt = [&](int point) { return 256 * point + scaled(at(in.a, point), 255); };
  const int energy = 256 + static_cast<int>(static_cast<unsigned>(lookup) * 2654435761U %
                                            (256U * static_cast<unsigned>(points - 2)));
  const int below = energy / 256 - (energyAt(energy / 256) > energy ? 1 : 0);
  const double share =
      static_cast<double>(energy - energyAt(below)) / (energyAt(below + 1) - energyAt(below));
  double sum = 0;
  for (int nuclide = 0; nuclide < 8; ++nuclide) {
    const int first = (below + nuclide * (points / 8)) % (points - 1) * 8 + kind;
    sum += std::lerp(at(in.b, first), at(in.b, first + 8), share);
  }
  return sum;
}

double forces(const Inputs& in, int x, int y) {
  const int atoms = in.n * in.n / 4;
  const auto [part, atom] = std::div(y * in.n + x, atoms);
  const std::array sides{16, 16, atoms / 256};
  double sum = 0;
  for (int cell = 0; cell < 27; ++cell) {
    if (cell == 13) continue;
    const std::array step{cell % 3 - 1, cell / 3 % 3 - 1, cell / 9 - 1};
    int other = 0;
    for (int axis = 0, stride = 1; axis < 3; ++axis, stride *= 16)
      other += (atom / stride + step.at(axis) + sides.at(axis)) % sides.at(axis) * stride;
    std::array<double, 3> apart{};
    for (int axis = 0; axis < 3; ++axis) {
      apart.at(axis) =
          0.1 * (at(in.a, axis * atoms + atom) - at(in.a, axis * atoms + other)) - step.at(axis);
    }
    const double r = std::hypot(apart[0], apart[1], apart[2]);
    sum += part == 3 ? std::pow(r, -12) - std::pow(r, -6)
                     : (2 * std::pow(r, -14) - std::pow(r, -8)) * apart.at(part);
  }
  return sum;
}

double meshBlocks(const Inputs& in, int x, int y) {
  const int cell = y * in.n + x;
  double sum = at(in.a, cell);
  for (const int step : {1, 8, 64}) {
    const int place = cell / step % 8;
    for (const int next : {place - 1, place + 1})
      sum += at(in.a, cell + (std::clamp(next, 0, 7) - place) * step);
  }
  return sum / 7;
}

double sweep(const Inputs& in, int x, int y) {
  const auto [tile, place] = std::div(y * in.n + x, 256);
  const int angle = place % 16;
  const double mu = (angle + 1) / 8.0;
  const double eta = (16 - angle) / 8.0;
  std::array<double, 4> fromLeft{};
  std::array<double, 4> fromBelow{};
  double flux = 0;
  for (int cell = 0; cell <= place / 16; ++cell) {
    const int index = tile * 256 + cell * 16 + angle;
    double& left = fromLeft.at(cell / 4);
    double& below = fromBelow.at(cell % 4);
    flux = (at(in.a, index) + mu * left + eta * below) / (2 + at(in.b, index) + mu + eta);
    left = 2 * flux - left;
    below = 2 * flux - below;
  }
  return flux;
}

double upsample(const Inputs& in, int x, int y) {
  const int sample = (y * in.n + x) / 2;
  return 0.25 * at(in.a, sample) + 0.75 * at(in.b, sample);
}

}  // namespace

Case pairedStoresCase() { return {"Upsample", "upsample_mix", {64, 1}, false, false, upsample, 2}; }

std::vector<Case> multithreadingCases(const std::string& name) {
  return selectCases({casesNamed("MxMtiled").front(),
                      casesNamed("MxM").front(),
                      {"FFT", "fft", {64, 1}, false, false, fft, 16},
                      {"SpMV", "spmv", {64, 1}, false, false, spmv, 4},
                      {"XS", "cross_sections", {64, 1}, false, false, crossSections, 8},
                      {"MD", "forces", {64, 1}, false, false, forces, 4},
                      {"Mesh", "mesh_blocks", {64, 1}, false, false, meshBlocks, 8},
                      {"Sweep", "sweep", {64, 1}, false, false, sweep, 4}},
                     name);
}

}  // namespace twofold::bench
