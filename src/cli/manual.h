// The man page and the shells' completions, made from the options as they are parsed.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace twofold::cli {

struct OptionHelp {
  /// With their dashes. Empty for a positional argument.
  std::vector<std::string> names;
  /// Such as FILE. Empty for a flag.
  std::string value;
  std::string help;
  std::vector<std::string> choices;
};

struct CommandHelp {
  std::string name;
  std::string help;
  std::string examples;
  std::vector<OptionHelp> options;
};

inline constexpr std::array kGeneratedFiles{"man", "bash", "zsh", "fish"};

/// `kind` is one of kGeneratedFiles.
std::string generateFile(const std::string& kind, const std::vector<CommandHelp>& commands);

}  // namespace twofold::cli
