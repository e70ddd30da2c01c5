// The kinds of flag that several commands have.
#pragma once

#include <CLI/CLI.hpp>

#include "runtime/config/option_table.h"
#include "support/campaign_names.h"

namespace twofold::cli {

/// Adds a flag for each row of the option table in these groups. Call it once for a command.
void addOptions(CLI::App& command, Options& options, std::initializer_list<OptionGroup> groups);

void addOptions(CLI::App& command, WatchSettings& watch);

/// Refuses an empty name, so that an unset shell variable does not silently cost the file.
CLI::Option* addFileOption(CLI::App& command, const char* name, std::string& file,
                           const char* help);

/// Takes only decimal numbers in the range, where CLI11 would take "-1" and "0x10" too.
CLI::Option* addNumberOption(CLI::App& command, const char* name, std::array<uint64_t, 2> range,
                             const char* help, const std::function<void(uint64_t)>& take);

CLI::Option* addQuietFlag(CLI::App& command, const char* help);
CLI::Option* addVerboseFlag(CLI::App& command, const char* help);

/// False if the words only ask for help or the version, which it has then printed. Throws a
/// UsageError for wrong ones.
bool parseWords(CLI::App& app, std::span<char* const> words);

}  // namespace twofold::cli
