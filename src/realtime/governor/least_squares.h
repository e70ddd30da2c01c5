// Keeps Eigen, which is slow to compile, in one file.
#pragma once

#include <span>
#include <vector>

namespace twofold::governor {

/// The x that brings `matrix` times x nearest to `wanted`. The matrix is row by row. A column that
/// others explain gets a zero.
std::vector<double> leastSquares(std::span<const double> matrix, std::span<const double> wanted);

}  // namespace twofold::governor
