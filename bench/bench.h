#pragma once

#include "cli/bench_arguments.h"

namespace twofold::bench {

using Arguments = cli::BenchArguments;

/// Prints a table, and returns the exit status.
int run(Arguments arguments);

}  // namespace twofold::bench
