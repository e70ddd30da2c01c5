// `twofold-bench`, which `twofold bench` starts.
#include "bench/bench.h"
#include "cli/exit_status.h"

int main(int argc, char** argv) {
  using namespace twofold;
  return cli::exitStatusOf([&] {
    const auto arguments = cli::parseBenchArguments({argv, argv + argc});
    return arguments ? bench::run(*arguments) : 0;
  });
}
