// A child stays protected whatever environment its parent gives it: what is missing of Twofold's
// is put back.
#pragma once

#include <span>
#include <string_view>

namespace twofold {

/// Takes note of the run that this process belongs to, while its environment still names it.
void joinRun();

/// This library's file, as LD_PRELOAD names it.
const char* ownLibrary();

/// Allocates nothing, so a child of vfork may use it.
class ChildEnvironment {
 public:
  /// If the program will be out of sight all the same, this leaves a gap in the run's record.
  /// `program` is a path, or null if there is none.
  ChildEnvironment(const char* program, char* const* given);

  /// How much room `complete` needs.
  size_t bytes() const;
  /// The environment for the child, made in `room`. It is the given one if that needs no change.
  char* const* complete(void* room) const;

 private:
  char* const* given_;
  bool isOurs_ = false;
  bool preloads_ = true;
};

/// Completes the process's own environment while it exists, for the functions of the C library
/// that take no other.
class CompletedEnvironment {
 public:
  explicit CompletedEnvironment(const char* program);
  CompletedEnvironment(const CompletedEnvironment&) = delete;
  CompletedEnvironment& operator=(const CompletedEnvironment&) = delete;
  ~CompletedEnvironment();
};

}  // namespace twofold
