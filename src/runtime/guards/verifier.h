// The CPU thread that verifies what guards have fetched, while the device goes on. Its owner calls
// it from one thread at a time; it calls no driver.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "support/range_set.h"

namespace twofold {

struct Damage {
  /// The first that was found lies within these.
  ByteRange bytes;
  /// What is wrong there, as a clause.
  std::string finding;
};

/// Empty where there is nothing to verify.
using Verification = std::function<std::optional<Damage>()>;

class Verifier {
 public:
  struct Hit {
    size_t tag = 0;
    Damage damage;
  };

  Verifier() = default;
  Verifier(const Verifier&) = delete;
  Verifier& operator=(const Verifier&) = delete;
  ~Verifier();

  /// Does not wake the thread, which costs microseconds that the caller may not have now.
  void add(size_t tag, Verification verification);
  /// For one that takes less time than moving its data to another core: advance() runs it itself.
  void addBrief(size_t tag, Verification verification);
  size_t unstarted() const { return unstarted_.size() + brief_.size(); }

  /// Waits for the last batch, and hands the thread what was added since. Returns the first hit of
  /// that last batch or of the brief ones, or throws what one of its verifications threw.
  std::optional<Hit> advance();
  /// The same for all that was added. The caller's thread does the rest, since it would only wait.
  std::optional<Hit> finish();

 private:
  using Batch = std::vector<std::pair<size_t, Verification>>;

  static std::optional<Hit> firstHit(const Batch& batch);
  std::optional<Hit> awaitBatch();
  void serve();

  Batch unstarted_;
  Batch brief_;
  std::mutex mutex_;
  std::condition_variable changed_;
  /// The thread's while it is not empty.
  Batch batch_;
  std::optional<Hit> hit_;
  std::exception_ptr error_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace twofold
