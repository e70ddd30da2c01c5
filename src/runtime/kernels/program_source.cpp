#include "runtime/kernels/program_source.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <set>

#include <sys/stat.h>

#include "support/files.h"
#include "support/text.h"

namespace twofold {
namespace fs = std::filesystem;
namespace {

constexpr size_t kMaxIncludes = 1024;
constexpr size_t kMaxIncludeBytes = size_t{16} << 20;

// The text after the '#' of each directive, with continued lines.
std::vector<std::string_view> directivesOf(std::string_view text) {
  std::vector<std::string_view> directives;
  for (size_t hash = text.find('#'); hash != std::string_view::npos; hash = text.find('#', hash)) {
    const size_t begin = std::min(text.find_first_not_of(" \t", hash + 1), text.size());
    size_t end = text.find('\n', begin);
    while (end != std::string_view::npos && text[text.find_last_not_of('\r', end - 1)] == '\\') {
      end = text.find('\n', end + 1);
    }
    directives.push_back(text.substr(begin, end - begin));
    hash = end;
  }
  return directives;
}

std::vector<fs::path> includeDirectories(const ProgramSource& source) {
  std::vector<fs::path> directories{"."};
  for (size_t index = 0; index < source.options.size(); ++index) {
    const std::string& option = source.options[index];
    if (option == "-I" && index + 1 < source.options.size()) {
      directories.emplace_back(source.options[++index]);
    } else if (option.starts_with("-I")) {
      directories.emplace_back(option.substr(2));
    }
  }
  return directories;
}

// The name between the first quotes or angle brackets.
std::optional<std::string_view> fileNamedIn(std::string_view text) {
  const size_t open = text.find_first_of("\"<");
  if (open == std::string_view::npos) return std::nullopt;
  return text.substr(open + 1, text.find_first_of("\">", open + 1) - open - 1);
}

std::vector<std::string_view> includedNames(std::string_view text) {
  std::vector<std::string_view> names;
  for (const std::string_view directive : directivesOf(text)) {
    if (const auto name = fileNamedIn(directive); name && directive.starts_with("include"))
      names.push_back(*name);
  }
  return names;
}

std::vector<std::string_view> testedNames(std::string_view text) {
  constexpr std::string_view kTest = "__has_include";
  std::vector<std::string_view> names;
  for (std::string_view rest : directivesOf(text)) {
    while (rest.find(kTest) != std::string_view::npos) {
      rest.remove_prefix(rest.find(kTest) + kTest.size());
      if (const auto name = fileNamedIn(rest)) names.push_back(*name);
    }
  }
  return names;
}

// Every place where files of these names could be, as the source and its options spell it.
std::vector<fs::path> placesToSearch(const std::vector<std::string_view>& names,
                                     const fs::path& includer, const ProgramSource& source) {
  std::vector<fs::path> directories = includeDirectories(source);
  directories.push_back(includer.parent_path());
  std::vector<fs::path> places;
  for (const std::string_view name : names) {
    for (const fs::path& directory : directories)
      places.push_back((directory / name).lexically_normal());
  }
  return places;
}

void captureIncludes(std::string_view text, const fs::path& includer, ProgramSource& source) {
  for (const fs::path& place : placesToSearch(testedNames(text), includer, source)) {
    source.workingDirectory = fs::current_path();
    if (std::error_code ignored; fs::is_regular_file(place, ignored))
      source.testedFiles.push_back((source.workingDirectory / place).lexically_normal());
  }
  for (const fs::path& place : placesToSearch(includedNames(text), includer, source)) {
    source.workingDirectory = fs::current_path();
    const fs::path path = (source.workingDirectory / place).lexically_normal();
    if (source.includes.contains(path) || source.includes.size() == kMaxIncludes) continue;
    if (const auto contents = tryReadFile(path, kMaxIncludeBytes)) {
      captureIncludes(source.includes[path] = *contents, path, source);
    }
  }
}

// An absolute spelling wins, since it finds the file from any working directory.
void addSpellings(std::string_view text, const fs::path& includer, const ProgramSource& source,
                  std::map<std::string, fs::path>& spellings) {
  for (const fs::path& place : placesToSearch(includedNames(text), includer, source)) {
    const auto file = source.includes.find((source.workingDirectory / place).lexically_normal());
    if (file == source.includes.end()) continue;
    fs::path& known = spellings[file->first];
    if (known.is_absolute() || (!known.empty() && place.is_relative())) continue;
    known = place;
    addSpellings(file->second, place, source, spellings);
  }
}

bool mayBePredefined(std::string_view name) {
  static constexpr std::array kPrefixes{"_",     "cl_",  "CL_",   "CLK_",   "FP_",  "NV_",
                                        "cles_", "POCL", "LLVM_", "CLANG_", "AMD_", "INTEL_"};
  return !name.starts_with("__has_") && name != "__LINE__" && name != "__FILE__" &&
         name != "__COUNTER__" && name != "_Pragma" &&
         std::ranges::any_of(kPrefixes,
                             [&](const char* prefix) { return name.starts_with(prefix); });
}

void addTestedMacros(std::string_view text, std::set<std::string>& names) {
  for (const std::string_view directive : directivesOf(text)) {
    if (!directive.starts_with("if") && !directive.starts_with("elif")) continue;
    std::string words(directive);
    std::ranges::replace_if(
        words, [](unsigned char byte) { return !std::isalnum(byte) && byte != '_'; }, ' ');
    for (const std::string& word : split(words, " ")) {
      if (mayBePredefined(word)) names.insert(word);
    }
  }
  for (const char* name : {"__OPENCL_VERSION__", "__OPENCL_C_VERSION__"}) {
    if (text.find(name) != std::string_view::npos) names.insert(name);
  }
}

}  // namespace

ProgramSource captureSource(std::string text, const std::string& options, std::string name,
                            const std::map<std::string, std::string>& headers) {
  ProgramSource source{
      .name = std::move(name), .text = std::move(text), .options = splitOptions(options)};
  source.capturedAt =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  try {
    for (const auto& [header, contents] : headers) {
      source.workingDirectory = fs::current_path();
      source.includes[(fs::path(source.workingDirectory) / header).lexically_normal()] = contents;
    }
    for (const auto& [path, contents] : std::map(source.includes))
      captureIncludes(contents, path, source);
    captureIncludes(source.text, source.name, source);
  } catch (const fs::filesystem_error&) {
    source.workingDirectory.clear();  // It was deleted; the compiler names what it cannot find.
  }
  return source;
}

std::optional<ProgramSource> linkSources(const std::vector<ProgramSource>& inputs,
                                         const std::string& options) {
  std::vector<ProgramSource> units;
  for (ProgramSource input : inputs) {
    const std::vector<ProgramSource> others = std::exchange(input.linked, {});
    units.push_back(std::move(input));
    units.insert(units.end(), others.begin(), others.end());
  }
  std::vector<std::string> given = splitOptions(options);
  std::erase(given, "-create-library");
  std::erase(given, "-enable-link-options");
  const auto agrees = [&](const ProgramSource& unit) {
    const auto has = [&](const std::string& option) {
      return std::ranges::count(unit.options, option) != 0;
    };
    // A driver may take this one from either step.
    const std::string flushes = "-cl-denorms-are-zero";
    return std::ranges::all_of(given, has) &&
           (!has(flushes) || std::ranges::count(given, flushes) != 0);
  };
  if (units.empty() || !std::ranges::all_of(units, agrees)) return std::nullopt;
  ProgramSource linked = units.front();
  linked.linked.assign(units.begin() + 1, units.end());
  return linked;
}

std::map<std::string, std::string> includesAsSpelled(const ProgramSource& source) {
  if (source.includes.empty()) return {};
  std::map<std::string, fs::path> spellings;
  addSpellings(source.text, source.name, source, spellings);
  std::map<std::string, std::string> includes;
  for (const auto& [path, text] : source.includes)
    includes[spellings.try_emplace(path, path).first->second] = text;
  return includes;
}

bool changedSinceCapture(const std::string& file, const ProgramSource& source) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0) return true;
  const auto changed = std::chrono::seconds(status.st_ctim.tv_sec) +
                       std::chrono::nanoseconds(status.st_ctim.tv_nsec);
  return changed.count() > source.capturedAt;
}

std::vector<std::string> macrosInEarlyBundleKeys(const ProgramSource& source) {
  std::set<std::string> names;
  addTestedMacros(source.text, names);
  for (const auto& [path, text] : source.includes) addTestedMacros(text, names);
  return {names.begin(), names.end()};
}

}  // namespace twofold
