#include "realtime/governor/least_squares.h"

#include <Eigen/QR>

namespace twofold::governor {

std::vector<double> leastSquares(std::span<const double> matrix, std::span<const double> wanted) {
  const auto rows = std::ssize(wanted);
  const auto columns = std::ssize(matrix) / rows;
  const Eigen::MatrixXd system = Eigen::MatrixXd::Map(matrix.data(), columns, rows).transpose();
  const Eigen::VectorXd solution =
      system.colPivHouseholderQr().solve(Eigen::VectorXd::Map(wanted.data(), rows));
  return {solution.begin(), solution.end()};
}

}  // namespace twofold::governor
