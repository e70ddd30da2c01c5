// The commands of `twofold`, with their flags and help.
#pragma once

#include <span>
#include <variant>

#include "campaign/program_campaign.h"
#include "cli/commands.h"

namespace twofold::cli {

struct DevicesArguments {
  Options options;
};

struct StatusArguments {};

/// Those after "bench". They have been checked.
struct BenchWords {
  std::vector<std::string> words;
};

/// Help, the version or a generated file was asked for, and has been printed.
struct Answered {};

using Invocation = std::variant<Answered, RunArguments, campaign::Arguments, CompileArguments,
                                DevicesArguments, StatusArguments, ReplayArguments, ReportArguments,
                                ScreenArguments, ScheduleArguments, GovernArguments, BenchWords>;

/// `words` begins with the program's name. Throws a UsageError.
Invocation parseCommandLine(std::span<char* const> words);

}  // namespace twofold::cli
