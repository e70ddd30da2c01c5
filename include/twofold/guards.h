// Cheap checks on the data in a session's buffers, under any scheme. They see what redundant
// execution cannot: a corrupt input that both replicas share.
#pragma once

#include <concepts>
#include <limits>

#include <twofold/session.h>

namespace twofold {

enum class GuardPlacement : uint8_t {
  /// Nothing is checked.
  None,
  /// The device holds the baselines, and verifies.
  GpuOnly,
  /// The host holds the baselines, and a CPU thread verifies while the next kernel runs.
  Cooperative,
};

struct ChecksumOptions {
  /// For alarms, which name the buffer and the row.
  std::string name;
  size_t rowBytes = 4;
  /// One pass over the buffer takes this many steps.
  uint32_t spread = 1;
  /// Keeps a copy on the host, and puts it back at an alarm.
  bool restore = false;
};

/// Every element is such a number, from `low` to `high`. A NaN never is.
template <class Number>
struct Between {
  Number low = std::numeric_limits<Number>::lowest();
  Number high = std::numeric_limits<Number>::max();
};

template <std::floating_point Number>
inline constexpr Between<Number> kFinite{};

/// Whether a row is right. The last may be short. Called on any thread, for one row at a time.
using RowPredicate = std::function<bool(size_t row, std::span<const std::byte> bytes)>;

using Invariant = std::variant<Between<int32_t>, Between<uint32_t>, Between<float>, Between<double>,
                               RowPredicate>;

struct InvariantOptions {
  std::string name;
  size_t rowBytes = 4;
  /// Also checks all of the buffer at each step, and not only what the program reads.
  bool everyStep = false;
};

/// A guard found corrupt data. Discard all that was computed since verify() last returned; the
/// session and its guards can go on.
class TWOFOLD_API GuardAlarm : public FaultDetected {
 public:
  using FaultDetected::FaultDetected;

  std::string buffer;
  /// The first damage lies in these rows, counted from 0.
  size_t firstRow = 0;
  size_t lastRow = 0;
  /// The buffer is right again.
  bool restored = false;
};

/// In bytes, and only what the guards add.
struct GuardCosts {
  uint64_t toDevice = 0;
  uint64_t toHost = 0;
  uint64_t baselines = 0;
};

/// Belongs to the session's thread. step(), verify(), and reads and writes of a guarded buffer may
/// throw GuardAlarm. A guard does not keep its buffer alive: once that is freed, step() and
/// verify() throw UsageError.
class TWOFOLD_API Guards {
 public:
  explicit Guards(Session& session, GuardPlacement placement = GuardPlacement::Cooperative);
  Guards(Guards&&) noexcept;
  Guards& operator=(Guards&&) noexcept;
  ~Guards();

  /// For a buffer that no kernel writes, and that holds `contents` now. The guard follows
  /// Session::write.
  void addChecksum(const Buffer& buffer, std::span<const std::byte> contents,
                   const ChecksumOptions& options);
  /// For a buffer that kernels write. It must hold whenever the program reads it, and at verify().
  void addInvariant(const Buffer& buffer, const Invariant& invariant,
                    const InvariantOptions& options);

  /// Call once in each iteration, right after a launch, behind which its work then hides. Damage
  /// is reported at most `spread` + 1 steps after the first step that follows it.
  void step();
  /// Waits for all launches, and checks everything. Trust no result before this has returned.
  void verify();

  GuardCosts costs() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace twofold
