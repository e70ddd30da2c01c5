#pragma once

#include <string>
#include <vector>

namespace twofold::bench {

struct Arguments {
  std::string suite = "diverse";
  std::string json;
  std::string device;
  std::string onlyCase;
  uint64_t faults = 1000;
  std::string records;
  std::string onlyCell;
  bool quick = false;
};

std::vector<std::string> suiteNames();

/// Prints a table, and returns the exit status.
int run(Arguments arguments);

}  // namespace twofold::bench
