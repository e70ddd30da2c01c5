// Reads points from a CSV file as people save them, or from Rodinia's text format, where each line
// has a point's number and then its features, between spaces.
#pragma once

#include <optional>
#include <string>

#include "kmeans/points.h"

namespace twofold::kmeans {

/// For what a file leaves open.
struct ReadOptions {
  /// Lines at the top to leave out, beyond those without any number.
  size_t skippedLines = 0;
  /// '.' or ','.
  std::optional<char> decimalMark;
  /// Whether the first column numbers the points. By default, it does if it counts up by one.
  std::optional<bool> hasIds;
  /// Takes lines that look like a total or a heading of numbers for points.
  bool allArePoints = false;
};

struct PointsInFile {
  Points points;
  /// Which lines and columns were left out, and why.
  std::vector<std::string> notes;
};

/// Throws a UsageError with the file's name, the line and the cause.
PointsInFile parsePoints(std::string_view bytes, const std::string& name,
                         const ReadOptions& options = {});

}  // namespace twofold::kmeans
