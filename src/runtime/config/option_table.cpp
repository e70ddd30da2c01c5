#include "runtime/config/option_table.h"

#include "runtime/config/option_names.h"
#include "runtime/config/schemes.h"
#include "runtime/config/settings.h"
#include "support/choice.h"
#include "support/numbers.h"

namespace twofold {
namespace {

using Text = const std::string&;
using OptionValue = OptionValueOf<Options>;

template <auto Field, auto Parse, const auto& Names>
constexpr OptionValue choiceOf(std::string_view placeholder) {
  return {placeholder, Names,
          [](Options& options, Text, Text text) { options.*Field = Parse(text); },
          [](const Options& options) -> std::string {
            return Names.at(static_cast<size_t>(options.*Field));
          }};
}

template <auto Field, class Settings = Options>
constexpr OptionValueOf<Settings> pathOf(std::string_view placeholder) {
  return {placeholder,
          {},
          [](Settings& options, Text flag, Text text) {
            // An unset shell variable must not pass for a choice.
            if (text.empty()) throw UsageError(flag + ": the file name is empty");
            options.*Field = text;
          },
          [](const Settings& options) { return options.*Field; }};
}

bool parseSwitch(Text flag, Text text) {
  if (text == "1" || text == "on" || text == "true") return true;
  if (text == "0" || text == "off" || text == "false") return false;
  throw UsageError(formatted("{} is '{}', but must be on or off", flag, text));
}

template <bool Options::* Field>
constexpr OptionValue kSwitch{
    .parse = [](Options& options, Text flag,
                Text text) { options.*Field = parseSwitch(flag, text); },
    .print = [](const Options& options) -> std::string { return options.*Field ? "1" : ""; }};

constexpr OptionValue kFpEvery{
    .placeholder = "N",
    .parse = [](Options& options, Text, Text text) { options.fpEvery = parseFpEvery(text); },
    .print = [](const Options& options) { return std::to_string(options.fpEvery); }};

constexpr OptionValue kDeadline{
    .placeholder = "N",
    .parse = [](Options& options, Text flag,
                Text text) { options.deadline.emplace(parseNumber(flag, text, 1, INT32_MAX)); },
    .print =
        [](const Options& options) {
          return options.deadline ? std::to_string(options.deadline->count()) : "";
        }};

constexpr OptionValue kMirrorLimit{
    .placeholder = "SIZE",
    .parse = [](Options& options, Text flag,
                Text text) { options.mirrorLimit = parseBytes(flag, text); },
    .print =
        [](const Options& options) {
          return options.mirrorLimit ? std::to_string(*options.mirrorLimit) : "";
        }};

constexpr OptionValue kFault{.placeholder = "SPEC",
                             .parse =
                                 [](Options& options, Text, Text text) {
                                   parseFaultSpec(text);
                                   options.fault = text;
                                 },
                             .print = [](const Options& options) { return options.fault; }};

constexpr OptionValue kRules{
    .placeholder = "LINES",
    .parse = [](Options& options, Text, Text text) { options.rules = decodeRules(text); },
    .print = encodeRules};

constexpr OptionValueOf<WatchSettings> kBudget{
    .placeholder = "PERCENT",
    .parse = [](WatchSettings& watch, Text flag,
                Text text) { watch.budget = parsePercentage(flag, text); },
    .print = [](const WatchSettings& watch) { return formatted("{:.12g}%", 100 * watch.budget); }};

constexpr OptionValueOf<WatchSettings> kScratch{
    .placeholder = "SIZE",
    .parse =
        [](WatchSettings& watch, Text flag, Text text) {
          watch.scratchBytes = parseBytes(flag, text);
          if (watch.scratchBytes == 0)
            throw UsageError(flag + " is 0, which leaves no room for a sample");
        },
    .print = [](const WatchSettings& watch) { return std::to_string(watch.scratchBytes); }};

bool parseGuard(Text name) { return parseChoice<bool>("guard", name, kGuards); }

void requireHashing(const Options& options) {
  if (!mentions(options, Scheme::InterFp) && !mentions(options, Scheme::Automatic))
    throw UsageError("--hash and --fp-every are only for the schemes inter-fp and auto");
}

void requireAutomatic(const Options& options) {
  if (!mentions(options, Scheme::Automatic))
    throw UsageError("--coverage is only for the scheme auto");
}

void requireBundle(const Options& options) {
  if (options.freeze && options.bundle.empty()) throw UsageError("--freeze requires --bundle");
}

using enum OptionGroup;

constexpr auto kOptions = std::to_array<OptionSpec>({
    {"scheme", Kernels, choiceOf<&Options::scheme, parseScheme, kSchemes>("SCHEME"), "{choices}"},
    {"placement", Kernels, choiceOf<&Options::placement, parsePlacement, kPlacements>("HOW"),
     "How replicas are kept apart: {choices}, which is a control"},
    {"hash", Kernels, choiceOf<&Options::hash, parseHash, kHashes>("HASH"),
     "For inter-fp: {choices}", requireHashing},
    {"fp-every", Kernels, kFpEvery,
     "For inter-fp: stores from one comparison to the next; default {default}", requireHashing},
    {"coverage", Kernels, choiceOf<&Options::coverage, parseCoverage, kCoverages>("FAULTS"),
     "For auto: {choices}", requireAutomatic},
    {"rules", Hidden, kRules, "A line for each rule of --config: SCHEME HASH FP-EVERY PATTERN"},
    {"split", Units, choiceOf<&Options::split, parseSplit, kSplits>("PART"),
     "What stays whole on one side of a CUDA device: {choices}"},
    {"checkpoint", Buffers, kSwitch<&Options::checkpoint>,
     "Save what a launch updates in place, whatever that costs"},
    {"guard", Buffers, choiceOf<&Options::guardAll, parseGuard, kGuards>("WHAT"),
     "auto: checksum every buffer from its last write until it is used"},
    {"on-mismatch", Run, choiceOf<&Options::onMismatch, parsePolicy, kPolicies>("POLICY"),
     "{choices} with a result that may be wrong"},
    {"deadline", Run, kDeadline, "Milliseconds after which a launch counts as hung"},
    {"quarantine", Faults, pathOf<&Options::quarantineFile>("FILE"),
     "List bad units here, for 'run' to keep out"},
    {"log", Faults, pathOf<&Options::logFile>("FILE"), "Append events as JSON Lines"},
    {"fault", Faults, kFault,
     "Plant a bit flip: any of kernel=NAME,launch=N|all,replica=R,unit=U,group=G,bit=B"},
    {"mirror-limit", Run, kMirrorLimit,
     "The most device memory that mirrors may take in each process, such as 512MiB"},
    {"bundle", Run, pathOf<&Options::bundle>("DIRECTORY"),
     "Take the kernels from this bundle, with no compiler, and refuse any other"},
    {"freeze", Run, kSwitch<&Options::freeze>, "Add the kernels that the bundle lacks to it",
     requireBundle},
});

constexpr auto kWatchOptions = std::to_array<WatchOptionSpec>({
    {"budget", Watch, kBudget,
     "The most that sampling may add to the job's time; default {default}"},
    {"scratch", Watch, kScratch, "The most device memory that samples may take; default 1GiB"},
    {"save-cases", Watch, pathOf<&WatchSettings::caseFolder, WatchSettings>("DIRECTORY"),
     "Save each mismatch as a test case, which holds the job's data"},
});

// Such as "tpc (the default) or gpc".
std::string listChoices(std::span<const char* const> choices, Text usual) {
  std::string text;
  for (const char* const& choice : choices) {
    if (!text.empty()) text += &choice == &choices.back() ? " or " : ", ";
    text += choice;
    if (choice == usual && usual != "default") text += " (the default)";
  }
  return text;
}

}  // namespace

template <class Settings>
std::string OptionSpecOf<Settings>::flag() const {
  return formatted("--{}", name);
}

template <class Settings>
std::string OptionSpecOf<Settings>::variable() const {
  std::string text = "TWOFOLD_";
  // Not toupper, which follows the protected program's locale.
  for (const char letter : name)
    text += letter == '-' ? '_' : static_cast<char>(letter - 'a' + 'A');
  return text;
}

template <class Settings>
std::string OptionSpecOf<Settings>::help() const {
  const std::string usual = get({});
  const std::string choices = listChoices(value.choices, usual);
  return formatted(fmt::runtime(helpPattern), fmt::arg("choices", choices),
                   fmt::arg("default", usual));
}

template struct OptionSpecOf<Options>;
template struct OptionSpecOf<WatchSettings>;

std::span<const OptionSpec> optionTable() { return kOptions; }
std::span<const WatchOptionSpec> watchOptionTable() { return kWatchOptions; }

const OptionSpec& optionNamed(std::string_view name) {
  std::vector<std::string> names(kOptions.size());
  std::ranges::transform(kOptions, names.begin(), &OptionSpec::name);
  return kOptions.at(parseChoice<size_t>("option", std::string(name), names));
}

}  // namespace twofold
