// The transformed kernels of a deployed program: a folder of plain files, and a list of their
// SHA-256 hashes. A file that is not listed does not count.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "manifest/request.h"
#include "record/reason.h"

namespace twofold {

class Bundle {
 public:
  /// If it `grows`, it is created if need be, and other processes may add to it too.
  Bundle(const std::filesystem::path& directory, bool grows);

  /// Throws a UsageError that names the first file that is missing or changed.
  void verify() const;

  /// Throws Unprotectable, with ReasonCode::NotInBundle, if it lacks the kernel and does not grow.
  CompileResult kernel(const CompileRequest& request,
                       const std::function<CompileResult()>& compile);
  /// Throws UsageError unless the kernel also ran unprotected when it was frozen.
  void admitUnprotected(const std::string& kernel, const Reason& reason);

  std::optional<std::string> read(const std::string& name) const;
  /// Keeps the files that it has. The others appear together, or not at all.
  void add(const std::map<std::string, std::string>& files);

 private:
  using Hashes = std::map<std::string, std::string>;

  Hashes readList() const;
  std::string readChecked(const std::string& name, const std::string& hash) const;

  std::filesystem::path directory_;
  bool grows_;
  mutable std::mutex mutex_;
  Hashes hashes_;
  std::set<std::string> admitted_;
};

}  // namespace twofold
