// Measures how often a piece of work is silently wrong under faults, within one process.
#pragma once

#include <array>
#include <functional>

#include <twofold/session.h>

namespace twofold {

enum class FaultModel : uint8_t {
  /// The result of one dynamic instruction, in one lane or a whole warp.
  Transient,
  /// A bit that is stuck in one lane of one unit, for one class of instructions.
  Permanent,
  /// A bit that is stuck on every unit within one window of time.
  CommonCause,
  /// Bits of a buffer or of its mirror.
  Memory,
};

enum class Outcome : uint8_t {
  NotActivated,
  Masked,
  Recovered,
  Detected,
  Crash,
  Hang,
  SilentCorruption,
};

inline constexpr size_t kOutcomes = 7;

struct Trial {
  uint64_t number = 0;
  Outcome outcome = Outcome::NotActivated;
  /// The kernel in whose launch the fault was planned. Empty for a permanent fault.
  std::string kernel;
  /// For a fault in memory.
  std::string buffer;
  /// What kind of thing was hit, in a few words that many trials share. Empty if unknown.
  std::string site;
  /// The fault in full.
  std::string description;
  /// Of the first detection, if any.
  std::optional<double> secondsToVerdict;
  std::optional<double> secondsToRecovery;
  /// "file:line" of the instruction that was hit. Empty if unknown.
  std::string sourceLine;

  /// A silent corruption of the worst kind: Twofold saw the fault, and said that it had recovered.
  bool isRecoveredYetWrong() const {
    return outcome == Outcome::SilentCorruption && secondsToRecovery;
  }
};

struct TrialRange {
  uint64_t trials = 100;
  uint64_t seed = 0;
  /// Trials are numbered from here. A trial's fault depends only on the seed and its number.
  uint64_t firstTrial = 0;
};

/// Narrows the faults of FaultModel::Memory.
struct MemoryAim {
  /// Only this buffer, and its mirror.
  std::optional<Buffer> buffer;
  /// How many bits of a word flip, up to 32. With 0, it is 1, 2 or 4.
  unsigned bits = 0;
};

class TWOFOLD_API Campaign {
 public:
  explicit Campaign(FaultModel model, const Options& options = {}, const std::string& device = "");

  /// Create the work's buffers and kernels here.
  Session& session() { return session_; }

  /// Calls `work` twice without a fault and once for each trial, each time on the buffers as they
  /// are now. What it reads from the session decides the outcome, and it must let exceptions pass.
  /// Throws UsageError if it launches nothing, reads nothing, or varies without a fault.
  std::vector<Trial> run(const TrialRange& range, const std::function<void()>& work);
  /// The same, but only the bytes that `work` returns decide. For work that reads data which it
  /// does not yet trust, as under guards. Create those within `work`.
  std::vector<Trial> runForResult(const TrialRange& range,
                                  const std::function<std::vector<std::byte>()>& work,
                                  const MemoryAim& aim = {});

 private:
  std::vector<Trial> runTrials(const TrialRange& range,
                               const std::function<std::vector<std::byte>()>& work,
                               bool judgesReads, const MemoryAim& aim);

  Session session_;
};

}  // namespace twofold
