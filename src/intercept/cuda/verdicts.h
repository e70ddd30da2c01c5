#pragma once

namespace twofold::cuda {

/// Waits for the verdicts of all launches and samples, unless a graph is being captured.
void takeVerdicts();

}  // namespace twofold::cuda
