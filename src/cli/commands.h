// Each command returns its exit status, or throws an Error.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <twofold/options.h>

#include "launcher/acceptance.h"
#include "report/criteria.h"
#include "runtime/config/watch_settings.h"

namespace twofold::cli {

/// Of `run`, and of `watch`.
struct RunArguments {
  Options options;
  std::optional<WatchSettings> watch;
  std::string report;
  std::string metricsFile;
  std::string metricsAddress;
  bool requireAll = false;
  bool allowUnchecked = false;
  std::vector<std::string> command;
  std::vector<Acceptance> acceptances;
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

struct ReportArguments {
  std::vector<std::string> files;
  std::string html;
  std::string json;
  /// In percent.
  std::optional<double> coverage;
  Criteria criteria;
};

struct ScreenArguments {
  std::string device;
  double seconds = 10;
  std::string quarantineFile;
  std::string logFile;
  std::string json;
  std::vector<std::string> cases;
  /// As `run` takes it, but only unit and bit count.
  std::string fault;
};

struct ReplayArguments {
  std::string file;
  std::string device;
  uint32_t runs = 4;
};

struct ScheduleArguments {
  std::string plan;
  std::string json;
  std::string gantt;
};

struct GovernArguments {
  std::string choices;
  std::string samples;
  std::optional<double> joules;
  std::string gpu;
  std::optional<double> cannotChargeLoss;
  /// Empty if it is only to show what it learns from the files.
  std::vector<std::string> command;
};

int governCommand(const GovernArguments& arguments);
int scheduleCommand(const ScheduleArguments& arguments);
int replayCommand(const ReplayArguments& arguments);
int reportCommand(const ReportArguments& arguments);
int screenCommand(const ScreenArguments& arguments);
int runCommand(const RunArguments& arguments);
int compileCommand(const CompileArguments& arguments);
int devicesCommand(const Options& options);
/// Replaces this process by `twofold-bench`, with the words that followed "bench".
int benchCommand(std::vector<std::string> words);

/// Throws a UsageError if `govern` cannot run a program with this installation.
void requireGovernor();

std::vector<std::string> targetNames();

}  // namespace twofold::cli
