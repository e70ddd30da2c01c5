#include "runtime/config/settings.h"

#include <algorithm>
#include <set>

#include <twofold/error.h>

#include "manifest/control_block.h"
#include "runtime/config/option_names.h"
#include "runtime/config/option_table.h"
#include "support/choice.h"
#include "support/digest.h"
#include "support/numbers.h"
#include "support/text.h"

namespace twofold {
namespace {

uint32_t parseField(const std::string& key, const std::string& value, uint32_t least,
                    uint32_t most) {
  return static_cast<uint32_t>(parseNumber("the fault's " + key, value, least, most));
}

}  // namespace

// A line for each, since no kernel's name holds a line break. The pattern comes last.
std::string encodeRules(const Options& options) {
  std::string text;
  for (const KernelRule& rule : options.rules) {
    text +=
        formatted("{} {} {} {}\n", nameOf(rule.scheme), nameOf(rule.hash.value_or(options.hash)),
                  rule.fpEvery.value_or(options.fpEvery), rule.pattern);
  }
  return text;
}

std::vector<KernelRule> decodeRules(const std::string& text) {
  std::vector<KernelRule> rules;
  for (std::string line : split(text, "\n")) {
    const auto takeWord = [&] {
      std::string word = line.substr(0, line.find(' '));
      line.erase(0, word.size() + 1);
      return word;
    };
    KernelRule& rule = rules.emplace_back();
    rule.scheme = parseScheme(takeWord());
    rule.hash = parseHash(takeWord());
    rule.fpEvery = parseFpEvery(takeWord());
    rule.pattern = line;
  }
  return rules;
}

Hash parseHash(const std::string& name) { return parseChoice<Hash>("hash", name, kHashes); }

Coverage parseCoverage(const std::string& name) {
  return parseChoice<Coverage>("coverage", name, kCoverages);
}

uint32_t parseFpEvery(const std::string& text) {
  return static_cast<uint32_t>(parseNumber("fp-every", text, 1, INT32_MAX));
}

Scheme parseScheme(const std::string& name) {
  return parseChoice<Scheme>("scheme", name, kSchemes);
}

Placement parsePlacement(const std::string& name) {
  return parseChoice<Placement>("placement", name, kPlacements);
}

Split parseSplit(const std::string& name) { return parseChoice<Split>("split", name, kSplits); }

Policy parsePolicy(const std::string& name) {
  return parseChoice<Policy>("policy", name, kPolicies);
}

std::string nameOf(Scheme scheme) { return kSchemes.at(static_cast<size_t>(scheme)); }
std::string nameOf(Hash hash) { return kHashes.at(static_cast<size_t>(hash)); }
std::string nameOf(Placement placement) { return kPlacements.at(static_cast<size_t>(placement)); }
std::string nameOf(Policy policy) { return kPolicies.at(static_cast<size_t>(policy)); }

std::string describeScheme(const Options& options) {
  std::string text = nameOf(options.scheme);
  if (options.scheme == Scheme::InterFp && options.hash != Hash::Default)
    text += " " + nameOf(options.hash);
  if (options.scheme == Scheme::InterFp && options.fpEvery != Options().fpEvery)
    text += formatted(" every {}", options.fpEvery);
  if (options.split == Split::Gpc) text += " by GPC";
  if (options.guardAll) text += " guarded";
  constexpr size_t kDigits = 8;
  if (!options.rules.empty())
    text += " with rules " + digest({encodeRules(options)}).substr(0, kDigits);
  return text;
}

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
    } else if (key == "launch" && value == "all") {
      fault.permanent = true;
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
  if (fault.permanent && !fault.unit) throw UsageError("a fault with launch=all needs a unit");
  return fault;
}

EnvironmentChanges toEnvironment(const Options& options,
                                 const std::optional<WatchSettings>& watch) {
  EnvironmentChanges variables;
  for (const OptionSpec& spec : optionTable()) variables[spec.variable()] = spec.get(options);
  for (const WatchOptionSpec& spec : watchOptionTable())
    variables[spec.variable()] = watch ? spec.get(*watch) : "";
  return variables;
}

Options optionsFromEnvironment() {
  Options options;
  for (const OptionSpec& spec : optionTable()) {
    if (const auto text = environmentValue(spec.variable().c_str())) spec.set(options, *text);
  }
  return options;
}

std::optional<WatchSettings> watchFromEnvironment() {
  std::optional<WatchSettings> watch;
  for (const WatchOptionSpec& spec : watchOptionTable()) {
    if (const auto text = environmentValue(spec.variable().c_str()))
      spec.set(watch ? *watch : watch.emplace(), *text);
  }
  return watch;
}

}  // namespace twofold
