// The experiment's results for a terminal, and as a plot.
#pragma once

#include "kmeans/experiment.h"

namespace twofold::kmeans {

std::string toTables(const std::vector<Cell>& cells);
std::string toSvg(const std::vector<Cell>& cells);

}  // namespace twofold::kmeans
