#include "cli/manual.h"

#include "support/choice.h"

namespace twofold::embedded {
std::string_view manPageFrame();
}

namespace twofold::cli {
namespace {

using Commands = std::vector<CommandHelp>;

std::string withEscaped(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char byte : text) {
    if (special.find(byte) != std::string_view::npos) escaped += '\\';
    escaped += byte;
  }
  return escaped;
}

std::string shellQuoted(std::string_view text) {
  std::string word = "'";
  for (const char byte : text) word += byte == '\'' ? "'\\''" : std::string(1, byte);
  return word + "'";
}

bool takesFile(const OptionHelp& option) {
  return option.value == "FILE" || option.value == "DIRECTORY";
}

bool runsProgram(const CommandHelp& command) {
  return command.examples.find(" -- ") != std::string::npos;
}

std::string manPage(const Commands& commands) {
  const auto roff = [](const std::string& text) { return withEscaped(text, "-"); };
  std::string sections;
  for (const CommandHelp& command : commands) {
    sections += formatted(".SS twofold {}\n{}.\n", command.name, roff(command.help));
    for (const OptionHelp& option : command.options) {
      sections += formatted(".TP\n\\fB{}\\fR{}\\fI{}\\fR\n{}.\n", roff(join(option.names, ", ")),
                            option.names.empty() || option.value.empty() ? "" : " ",
                            roff(option.value), roff(option.help));
    }
    sections += formatted(".PP\n.nf\n{}\n.fi\n", roff(command.examples));
  }
  constexpr std::string_view kMarker = "@COMMANDS@\n";
  std::string page(embedded::manPageFrame());
  return page.replace(page.find(kMarker), kMarker.size(), sections);
}

std::string bashCompletion(const Commands& commands) {
  std::string values;
  std::string options;
  std::vector<std::string> names;
  for (const CommandHelp& command : commands) {
    names.push_back(command.name);
    std::vector<std::string> words;
    std::string positional = "return 0";
    for (const OptionHelp& option : command.options) {
      const std::string action =
          option.choices.empty() ? "return 0" : "words=" + shellQuoted(join(option.choices, " "));
      if (option.names.empty()) positional = action;
      for (const std::string& name : option.names) {
        words.push_back(name);
        if (!option.value.empty())
          values += formatted("    '{} {} '*) {} ;;\n", command.name, name, action);
      }
    }
    options += formatted("    '{0} '*' -'*) words='{1}' ;;\n    '{0} '*) {2} ;;\n", command.name,
                         join(words, " "), positional);
  }
  return formatted(R"(_twofold() {{
  local words index
  for ((index = 2; index < COMP_CWORD; index++)); do
    [[ ${{COMP_WORDS[index]}} == -- ]] || continue
    if declare -F _command_offset >/dev/null; then _command_offset $((index + 1)); fi
    return 0
  done
  if ((COMP_CWORD == 1)); then
    words='{} --help --version'
  else case "${{COMP_WORDS[1]}} $3 $2" in
{}{}  esac fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _twofold twofold
)",
                   join(names, " "), values, options);
}

std::string zshCompletion(const Commands& commands) {
  std::string described;
  std::string cases;
  for (const CommandHelp& command : commands) {
    described += "\n    " + shellQuoted(command.name + ":" + command.help);
    cases += formatted("  {}) _arguments -S", command.name);
    for (const OptionHelp& option : command.options) {
      const std::string action = !option.choices.empty() ? "(" + join(option.choices, " ") + ")"
                                 : takesFile(option)     ? "_files"
                                                         : " ";
      const std::string value =
          option.value.empty() ? "" : formatted(":{}:{}", option.value, action);
      if (option.names.empty() && !runsProgram(command))
        cases += " \\\n    " + shellQuoted("*" + value);
      for (const std::string& name : option.names)
        cases += " \\\n    " +
                 shellQuoted(formatted("{}[{}]{}", name, withEscaped(option.help, "[]"), value));
    }
    cases += runsProgram(command) ? " '*:::program:_normal' ;;\n" : " ;;\n";
  }
  return formatted(R"(#compdef twofold
if ((CURRENT == 2)); then
  local -a commands=({})
  _describe command commands
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                   described, cases);
}

std::string fishCompletion(const Commands& commands) {
  std::string text;
  for (const CommandHelp& command : commands) {
    text += formatted("complete -c twofold -n __fish_use_subcommand -f -a {} -d {}\n", command.name,
                      shellQuoted(command.help));
    for (const OptionHelp& option : command.options) {
      if (option.names.empty() && option.choices.empty()) continue;
      text += formatted("complete -c twofold -n '__fish_seen_subcommand_from {}'", command.name);
      for (const std::string& name : option.names)
        text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      if (!option.value.empty()) text += takesFile(option) ? " -r" : " -x";
      if (!option.choices.empty()) text += " -a " + shellQuoted(join(option.choices, " "));
      text += " -d " + shellQuoted(option.help) + "\n";
    }
  }
  return text;
}

}  // namespace

std::string generateFile(const std::string& kind, const Commands& commands) {
  constexpr std::array kWriters{manPage, bashCompletion, zshCompletion, fishCompletion};
  return kWriters.at(parseChoice<size_t>("file", kind, kGeneratedFiles))(commands);
}

}  // namespace twofold::cli
