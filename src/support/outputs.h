// Keeps a program's outputs off its inputs, off each other, and off files of another kind.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/file_kind.h"

namespace twofold {

/// For a file that its writer reads in full, and refuses with a more exact cause.
inline constexpr std::optional<FileKind> kCheckedByItsWriter;

struct NamedOutput {
  NamedOutput(const char* option, std::string path, std::optional<FileKind> kind)
      : option(option), path(std::move(path)), kind(kind) {}

  const char* option;
  /// Empty if it is not wanted.
  std::string path;
  std::optional<FileKind> kind;
};

/// Throws a UsageError if an output would replace an input, another output or a file of another
/// kind, or cannot be written. Links are followed. Call it before the work.
void checkOutputs(const std::vector<NamedOutput>& outputs, const std::vector<std::string>& inputs,
                  const char* wordForInput = "input");

/// Throws a UsageError unless the path is a stream, names no file, or names one that is empty or of
/// this kind. It is for the library's functions, which know no inputs; `writer` begins the message.
void requireReplaceable(const char* writer, const std::string& path, FileKind kind);

/// What another program's command line may name as files: each word, the value of `--option=value`,
/// and the existing files within a word, such as a shell's script.
std::vector<std::string> filesNamedIn(const std::vector<std::string>& command);

}  // namespace twofold
