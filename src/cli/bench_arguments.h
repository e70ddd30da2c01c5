// What `twofold bench` takes. `twofold` knows it for its help and completions, and hands the same
// words to `twofold-bench`, which holds the suites.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

namespace CLI {
class App;
}

namespace twofold::cli {

inline constexpr std::array kSuiteNames{"diverse",    "rmt",        "setups",   "launch",  "faults",
                                        "recovery",   "guards",     "schedule", "service", "tiling",
                                        "embedded",   "offload",    "image",    "rays",    "cuda",
                                        "partitions", "frameworks", "watch"};

struct BenchArguments {
  std::string suite = kSuiteNames.front();
  std::string json;
  std::string device;
  std::string onlyCase;
  uint64_t faults = 1000;
  std::string records;
  std::string onlyCell;
  bool quick = false;
};

inline constexpr const char* kBenchHelp = "Time the schemes against the original kernels";

void addBenchFlags(CLI::App& command, BenchArguments& arguments);

/// For `twofold-bench`. Nothing if the words only ask for help, which it has then printed.
std::optional<BenchArguments> parseBenchArguments(std::span<char* const> words);

}  // namespace twofold::cli
