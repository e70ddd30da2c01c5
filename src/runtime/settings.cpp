#include "runtime/settings.h"

#include <algorithm>
#include <array>
#include <set>

#include <twofold/error.h>

#include "manifest/control_block.h"
#include "support/text.h"

namespace twofold {
namespace {

// In the order of the enumerations.
constexpr std::array kSchemes{"diverse", "diverse-full", "twice", "none"};
constexpr std::array kPlacements{"auto", "self", "partition"};
constexpr std::array kSplits{"tpc", "gpc"};

template <class Choice>
Choice parseChoice(const char* what, const std::string& name, const auto& names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw UsageError(formatted("unknown {} '{}'; choose from {}", what, name,
                               join({names.begin(), names.end()}, ", ")));
  }
  return static_cast<Choice>(found - names.begin());
}

uint32_t parseField(const std::string& key, const std::string& value, uint32_t least,
                    uint32_t most) {
  const auto number = parseUnsigned(value);
  if (!number || *number < least || *number > most) {
    throw UsageError(formatted("the fault's {} is '{}', but must be a number from {} to {}", key,
                               value, least, most));
  }
  return static_cast<uint32_t>(*number);
}

}  // namespace

Scheme parseScheme(const std::string& name) {
  return parseChoice<Scheme>("scheme", name, kSchemes);
}

Placement parsePlacement(const std::string& name) {
  return parseChoice<Placement>("placement", name, kPlacements);
}

Split parseSplit(const std::string& name) { return parseChoice<Split>("split", name, kSplits); }

std::string nameOf(Scheme scheme) { return kSchemes.at(static_cast<size_t>(scheme)); }

FaultSpec parseFaultSpec(const std::string& text) {
  FaultSpec fault;
  std::set<std::string> seen;
  for (const std::string& field : split(text, ", ")) {
    const size_t equals = field.find('=');
    const std::string key = field.substr(0, equals);
    const std::string value = equals == std::string::npos ? "" : field.substr(equals + 1);
    if (!seen.insert(key).second) throw UsageError(formatted("the fault gives {} twice", key));
    if (key == "kernel" && !value.empty()) {
      fault.kernel = value;
    } else if (key == "launch") {
      fault.launch = parseField(key, value, 1, INT32_MAX);
    } else if (key == "replica") {
      fault.replica = parseField(key, value, 0, 1);
    } else if (key == "unit") {
      fault.unit = parseField(key, value, 0, layout::kMaxUnits - 1);
    } else if (key == "group") {
      fault.group = parseField(key, value, 0, INT32_MAX);
    } else if (key == "bit") {
      fault.bit = parseField(key, value, 0, 63);
    } else {
      throw UsageError(
          formatted("'{}' is not part of a fault; give any of kernel=NAME, launch=N, "
                    "replica=R, unit=U, group=G and bit=B, separated by commas",
                    field));
    }
  }
  if (seen.empty()) throw UsageError("the fault is empty; try kernel=NAME,launch=1");
  return fault;
}

EnvironmentChanges toEnvironment(const Options& options) {
  return {
      {"TWOFOLD_SCHEME", nameOf(options.scheme)},
      {"TWOFOLD_PLACEMENT", kPlacements.at(static_cast<size_t>(options.placement))},
      {"TWOFOLD_SPLIT", kSplits.at(static_cast<size_t>(options.split))},
      {"TWOFOLD_FAULT", options.fault},
      {"TWOFOLD_MIRROR_LIMIT", options.mirrorLimit ? std::to_string(*options.mirrorLimit) : ""}};
}

Options optionsFromEnvironment() {
  return {
      .scheme = parseScheme(environmentValue("TWOFOLD_SCHEME").value_or(kSchemes[0])),
      .placement = parsePlacement(environmentValue("TWOFOLD_PLACEMENT").value_or(kPlacements[0])),
      .fault = environmentValue("TWOFOLD_FAULT").value_or(""),
      .mirrorLimit = parseUnsigned(environmentValue("TWOFOLD_MIRROR_LIMIT").value_or("")),
      .split = parseSplit(environmentValue("TWOFOLD_SPLIT").value_or(kSplits[0]))};
}

}  // namespace twofold
