#include "cli/bench_arguments.h"

#include "cli/flags.h"
#include "support/text.h"

namespace twofold::cli {

void addBenchFlags(CLI::App& command, BenchArguments& arguments) {
  command
      .add_option("--suite", arguments.suite, join({kSuiteNames.begin(), kSuiteNames.end()}, ", "))
      ->capture_default_str();
  command.add_option("--json", arguments.json, "Write the results as JSON")->type_name("FILE");
  command.add_option("--device", arguments.device,
                     "A number or a part of a name from 'twofold devices'");
  command.add_option("--case", arguments.onlyCase, "Only the case of this name");
  addNumberOption(command, "--faults", {1, kMostTrials},
                  "For the suite faults: activated ones in each cell",
                  [&](uint64_t number) { arguments.faults = number; });
  command
      .add_option("--records", arguments.records,
                  "For the suite faults: write each cell's record here")
      ->type_name("DIRECTORY");
  command.add_option("--cell", arguments.onlyCell, "For the suite faults: only this MODEL-SCHEME");
  command.add_flag("--quick", arguments.quick,
                   "Tiny sizes: checks the suite, measures nothing useful");
  addVerboseFlag(command, "Show each case as it ends, in the suites that run in this process");
  command.footer("Example: twofold bench --suite diverse --json b.json");
}

std::optional<BenchArguments> parseBenchArguments(std::span<char* const> words) {
  CLI::App app(kBenchHelp, "twofold bench");
  BenchArguments arguments;
  addBenchFlags(app, arguments);
  if (!parseWords(app, words)) return std::nullopt;
  return arguments;
}

}  // namespace twofold::cli
