#include "cli/flags.h"

#include <twofold/error.h>

#include "support/numbers.h"
#include "support/terminal.h"
#include "support/text.h"

namespace twofold::cli {
namespace {

template <class Settings>
CLI::Option* addOption(CLI::App& command, Settings& options, const OptionSpecOf<Settings>& spec) {
  const auto set = [&](const std::string& text) { spec.set(options, text); };
  if (spec.isSwitch())
    return command.add_flag_callback(spec.flag(), [set] { set("on"); }, spec.help());
  return command.add_option_function<std::string>(spec.flag(), set, spec.help())
      ->type_name(std::string(spec.value.placeholder));
}

std::string checkFileName(const std::string& name) {
  return name.empty() ? "the file name is empty" : "";
}

}  // namespace

void addOptions(CLI::App& command, Options& options, std::initializer_list<OptionGroup> groups) {
  std::vector<std::pair<const CLI::Option*, const OptionSpec*>> added;
  for (const OptionSpec& spec : optionTable()) {
    if (std::ranges::count(groups, spec.group) != 0)
      added.emplace_back(addOption(command, options, spec), &spec);
  }
  command.final_callback([added, &options] {
    for (const auto& [flag, spec] : added) {
      if (flag->count() != 0) spec->requireEffect(options);
    }
  });
}

void addOptions(CLI::App& command, WatchSettings& watch) {
  for (const WatchOptionSpec& spec : watchOptionTable()) addOption(command, watch, spec);
}

CLI::Option* addFileOption(CLI::App& command, const char* name, std::string& file,
                           const char* help) {
  return command.add_option(name, file, help)->check(checkFileName)->type_name("FILE");
}

CLI::Option* addNumberOption(CLI::App& command, const char* name, std::array<uint64_t, 2> range,
                             const char* help, const std::function<void(uint64_t)>& take) {
  const auto parse = [=](const std::string& text) {
    take(parseNumber(name, text, range[0], range[1]));
  };
  return command.add_option_function<std::string>(name, parse, help)->type_name("N");
}

CLI::Option* addQuietFlag(CLI::App& command, const char* help) {
  return command.add_flag_callback("-q,--quiet", [] { setVerbosity(Verbosity::Quiet); }, help);
}

CLI::Option* addVerboseFlag(CLI::App& command, const char* help) {
  return command.add_flag_callback("-v,--verbose", [] { setVerbosity(Verbosity::Verbose); }, help);
}

bool parseWords(CLI::App& app, std::span<char* const> words) {
  try {
    app.parse(static_cast<int>(words.size()), words.data());
    return true;
  } catch (const CLI::Success& done) {
    app.exit(done);
    return false;
  } catch (const CLI::ParseError& error) {
    throw UsageError(formatted("{}; see 'twofold --help'", error.what()));
  }
}

}  // namespace twofold::cli
