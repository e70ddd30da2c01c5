#include "support/outputs.h"

#include <array>
#include <fstream>

#include <twofold/error.h>
#include <unistd.h>

#include "support/files.h"
#include "support/text.h"

namespace twofold {
namespace fs = std::filesystem;
namespace {

// Where a write would land, also through a link whose target is yet to be made.
fs::path resolved(const std::string& name) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  fs::path path = fs::absolute(name, ignored);
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, ignored); ++links)
    path = path.parent_path() / fs::read_symlink(path, ignored);
  const fs::path found = fs::weakly_canonical(path, ignored);
  return found.empty() ? path : found;
}

// Two streams are never the same file, because both writes would arrive.
bool isSameFile(const std::string& one, const std::string& other) {
  if (one.empty() || other.empty() || (isStream(one) && isStream(other))) return false;
  std::error_code ignored;
  return fs::equivalent(one, other, ignored) || resolved(one) == resolved(other);
}

std::optional<std::string> headOf(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return std::nullopt;
  std::string head(size_t{1} << 20, '\0');
  file.read(head.data(), static_cast<std::streamsize>(head.size()));
  head.resize(static_cast<size_t>(file.gcount()));
  return file.bad() ? std::nullopt : std::optional(head);
}

void refuseRedirectedFile(const NamedOutput& output) {
  constexpr std::array<std::pair<const char*, const char*>, 3> kStreams{
      {{"/dev/stdin", "input"}, {"/dev/stdout", "output"}, {"/dev/stderr", "error"}}};
  for (const auto& [stream, name] : kStreams) {
    if (isSameFile(output.path, stream)) {
      throw UsageError(formatted("{} would overwrite {}, which is also the standard {}",
                                 output.option, output.path, name));
    }
  }
}

void requireFolderOf(const std::string& path) {
  std::error_code ignored;
  const fs::path folder = resolved(path).parent_path();
  if (!isStream(path) && !fs::is_directory(folder, ignored))
    throw UsageError(formatted("cannot write {}: there is no folder {}", path, folder.string()));
}

void requireWritable(const std::string& path, FileKind kind) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored))
    throw UsageError(formatted("cannot write {}: it is a folder", path));
  if (isStream(path)) return;
  const fs::path folder = resolved(path).parent_path();
  const bool exists = fs::exists(path, ignored);
  const bool inPlace = exists && (kind == FileKind::EventLog || fs::is_symlink(path, ignored));
  if ((exists && access(path.c_str(), W_OK) != 0) ||
      (!inPlace && access(folder.c_str(), W_OK) != 0))
    throwSystemError("cannot write " + path);
}

}  // namespace

void checkOutputs(const std::vector<NamedOutput>& outputs, const std::vector<std::string>& inputs,
                  const char* wordForInput) {
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    const auto& [option, path, kind] = *output;
    if (path.empty()) continue;
    for (const std::string& input : inputs) {
      if (isSameFile(path, input))
        throw UsageError(formatted("{} would overwrite the {} {}", option, wordForInput, input));
    }
    for (auto earlier = outputs.begin(); earlier != output; ++earlier) {
      if (!isSameFile(earlier->path, path)) continue;
      throw UsageError(
          formatted("{} and {} both name {}, but need two files", earlier->option, option, path));
    }
    refuseRedirectedFile(*output);
    requireFolderOf(path);
    if (!kind) continue;
    requireReplaceable(option, path, *kind);
    requireWritable(path, *kind);
  }
}

void requireReplaceable(const char* writer, const std::string& path, FileKind kind) {
  std::error_code ignored;
  if (fs::is_block_file(path, ignored))
    throw UsageError(formatted("{} would overwrite the disk {}", writer, path));
  if (isStream(path) || !fs::is_regular_file(path, ignored)) return;
  const bool appends = kind == FileKind::EventLog;
  const std::optional<std::string> head = headOf(path);
  // Users may share a log that they can only append to.
  if (!head && appends) return;
  if (!head)
    throw UsageError(formatted("{} would overwrite {}, which cannot be read", writer, path));
  if (head->find_first_not_of(" \t\r\n") == std::string::npos || beginsAs(kind, *head)) return;
  const bool isRecord =
      beginsAs(FileKind::RunRecord, *head) || beginsAs(FileKind::CampaignRecord, *head);
  throw UsageError(formatted("{} would {} the {} {}, which is not {}; remove it, or name another",
                             writer, appends ? "append to" : "overwrite",
                             isRecord ? "record" : "file", path, describe(kind)));
}

std::vector<std::string> filesNamedIn(const std::vector<std::string>& command) {
  std::vector<std::string> files;
  const auto addIfPresent = [&](const std::string& name) {
    std::error_code ignored;
    if (fs::is_regular_file(name, ignored)) files.push_back(name);
  };
  for (const std::string& word : command) {
    files.push_back(word);
    if (const size_t equals = word.find('='); equals != std::string::npos)
      files.push_back(word.substr(equals + 1));
    if (word.size() > 2 && word[0] == '-') addIfPresent(word.substr(2));
    for (const char* separators : {"\"'", " \t\n\"'`;|&<>()=,:@"}) {
      for (const std::string& part : split(word, separators)) addIfPresent(part);
    }
  }
  return files;
}

}  // namespace twofold
