// Every option that has a textual form is one row of one table. The command line, its help, the
// environment of a protected program, and whoever sets options by name all read that table.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include <twofold/options.h>

#include "runtime/config/watch_settings.h"

namespace twofold {

/// What an option bears on, and so which commands offer it.
enum class OptionGroup : uint8_t {
  /// How kernels are transformed.
  Kernels,
  /// How a device's units are dealt to the replicas.
  Units,
  /// What is kept of a program's buffers.
  Buffers,
  /// What only a run in earnest needs, and no campaign.
  Run,
  /// What a watch takes as well as a run.
  Faults,
  /// How launches are sampled.
  Watch,
  /// No command has a flag for it.
  Hidden,
};

/// How one field of the settings is read from text, and written as text.
template <class Settings>
struct OptionValueOf {
  /// Stands for the value in help, such as FILE. Empty for a switch.
  std::string_view placeholder;
  /// Empty unless the value is one of a list of names.
  std::span<const char* const> choices;
  /// Throws a UsageError, for which it is given the option's flag.
  void (*parse)(Settings& options, const std::string& flag, const std::string& text);
  /// Text that `parse` accepts, or none if the option is not set.
  std::string (*print)(const Settings& options);
};

template <class Settings>
struct OptionSpecOf {
  std::string_view name;
  OptionGroup group;
  OptionValueOf<Settings> value;
  /// A pattern, in which {choices} and {default} are filled in.
  std::string_view helpPattern;
  /// Throws a UsageError if, beside these other options, this one would change nothing. The user
  /// would otherwise believe in a protection that is not there.
  void (*requireEffect)(const Settings& options) = [](const Settings&) {};

  /// For the name fp-every, --fp-every and TWOFOLD_FP_EVERY.
  std::string flag() const;
  std::string variable() const;
  /// The default that it names is that of the field in the settings.
  std::string help() const;
  bool isSwitch() const { return value.placeholder.empty(); }

  /// A switch takes 1, on or true, and 0, off or false. Throws a UsageError.
  void set(Settings& options, const std::string& text) const { value.parse(options, flag(), text); }
  std::string get(const Settings& options) const { return value.print(options); }
};

using OptionSpec = OptionSpecOf<Options>;
using WatchOptionSpec = OptionSpecOf<WatchSettings>;
extern template struct OptionSpecOf<Options>;
extern template struct OptionSpecOf<WatchSettings>;

/// In the order in which help lists them.
std::span<const OptionSpec> optionTable();
/// The rows that are no part of the library's Options.
std::span<const WatchOptionSpec> watchOptionTable();

/// Throws a UsageError that lists the names.
const OptionSpec& optionNamed(std::string_view name);

}  // namespace twofold
