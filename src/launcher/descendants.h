// Follows the processes below this one through /proc, to find those that the preloaded library
// cannot tell of.
#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <sys/types.h>

#include "launcher/driver_watch.h"

namespace twofold {

/// While it exists, this process adopts the orphans among its descendants. The children
/// that it has before, such as a shell's process substitution, are not counted.
class Descendants {
 public:
  /// `library` is the one that all should have loaded; `marker` is an entry of their environment.
  Descendants(const std::string& library, std::string marker);
  Descendants(const Descendants&) = delete;
  Descendants& operator=(const Descendants&) = delete;
  ~Descendants();

  /// Looks for processes that hold a GPU's driver without the library, as when a static program
  /// cleared their environment. Gives the time until it should be called again.
  std::chrono::milliseconds patrol();
  /// A descriptor that becomes readable when a patrol is due before that time.
  int wakeUp() const { return drivers_.descriptor(); }

  void signalAll(int signal);

  /// For a child that is no part of the command.
  void leaveOut(pid_t child) { earlierChildren_.insert(child); }

  /// For when the command has ended. It lets the others finish for a moment, and then gives a
  /// sentence for each kind of process that was missed or still runs.
  std::vector<std::string> gapsAtEnd();

 private:
  /// The names of those that run, by id.
  std::map<pid_t, std::string> running();

  std::string library_;
  std::string libraryName_;
  /// As a process's list of mappings names it.
  std::string libraryFile_;
  std::string marker_;
  bool adopts_;
  std::set<pid_t> earlierChildren_;
  /// Processes that are not below this one, with their inodes in /proc, which tell a reused id.
  std::map<pid_t, ino_t> strangers_;
  std::set<std::string> missed_;
  DriverWatch drivers_;
  std::chrono::steady_clock::time_point lastOpening_ = std::chrono::steady_clock::now();
};

}  // namespace twofold
