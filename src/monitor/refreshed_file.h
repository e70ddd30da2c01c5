#pragma once

#include <twofold/error.h>

#include "support/files.h"
#include "support/text.h"

namespace twofold {

/// A file that is replaced again and again, until somebody else writes to it.
class RefreshedFile {
 public:
  /// Throws a UsageError if it cannot be written.
  RefreshedFile(const std::string& name, std::string text)
      : name_(name), path_(name), text_(std::move(text)) {
    replaceFile(path_, text_);
    // A link would be written through, in place, and its readers would see a part.
    path_ = std::filesystem::canonical(path_);
  }

  /// A failure must not harm the program, so it is only reported, and only once.
  void refresh(std::string text) {
    if (isGivenUp_) return;
    std::error_code ignored;
    if (std::filesystem::exists(path_, ignored) && tryReadFile(path_, text_.size()) != text_) {
      isGivenUp_ = true;
      return printMessage(name_ + " is no longer refreshed, because another program wrote to it");
    }
    try {
      replaceFile(path_, text);
      text_ = std::move(text);
    } catch (const UsageError& error) {
      if (!std::exchange(hasFailed_, true)) printMessage(error.what());
    }
  }

 private:
  std::string name_;
  std::filesystem::path path_;
  /// What it should hold now.
  std::string text_;
  bool isGivenUp_ = false;
  bool hasFailed_ = false;
};

}  // namespace twofold
