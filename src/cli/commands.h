// Each command returns its exit status, or throws an Error.
#pragma once

#include <string>
#include <vector>

#include <twofold/options.h>

namespace twofold::cli {

struct RunArguments {
  Options options;
  std::string report;
  bool requireAll = false;
  std::vector<std::string> command;
};

struct CompileArguments {
  std::string file;
  std::string output;
  Options options;
  std::string target = "nvidia";
  std::vector<std::string> defines;
  std::vector<std::string> includeDirectories;
  std::string buildOptions;
};

int runCommand(const RunArguments& arguments);
int compileCommand(const CompileArguments& arguments);
int devicesCommand(const Options& options);

std::vector<std::string> targetNames();

}  // namespace twofold::cli
