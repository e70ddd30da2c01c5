// Protection for programs that link it in. A Session and what it creates belong to one thread at a
// time.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include <twofold/error.h>
#include <twofold/options.h>
#include <twofold/record.h>

namespace twofold {

/// Memory on the device. Copies refer to the same memory.
class Buffer {
 public:
  size_t size() const { return size_; }

 private:
  friend class Campaign;
  friend class Guards;
  friend class Session;
  friend struct Internals;
  struct State;
  Buffer() = default;

  std::shared_ptr<State> state_;
  size_t size_ = 0;
};

class Kernel {
  friend class Session;
  friend struct Internals;
  struct State;
  Kernel() = default;

  std::shared_ptr<State> state_;
};

/// The argument for a `__local` pointer. On a CUDA device, the dynamic shared memory.
struct LocalMemory {
  size_t bytes = 0;
};

/// One argument of a launch: a Buffer, LocalMemory, or a number or structure by value.
class Argument {
 public:
  Argument(const Buffer& buffer) : value_(buffer) {}
  Argument(LocalMemory memory) : value_(memory) {}
  template <class Value>
    requires(std::is_trivially_copyable_v<Value> && !std::is_pointer_v<Value>)
  Argument(const Value& value)
      : value_(std::string(reinterpret_cast<const char*>(&value), sizeof value)) {}

 private:
  friend class Session;
  std::variant<Buffer, LocalMemory, std::string> value_;
};

/// Work-items in one to three dimensions. Without `local`, Twofold chooses the group size.
struct Range {
  std::vector<size_t> global;
  std::vector<size_t> local;
};

/// One device and one in-order queue. Once a check has failed and was not recovered, every call but
/// record() throws FaultDetected.
class TWOFOLD_API Session {
 public:
  /// `device` is a number or a part of a name from `twofold devices`. Empty means the first OpenCL
  /// GPU, or else the first OpenCL device. "CUDA" means the first CUDA device.
  explicit Session(const Options& options = {}, const std::string& device = "");
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  std::string deviceName() const;

  /// Filled with zeros.
  Buffer createBuffer(size_t bytes);
  /// Builds OpenCL C, or on a CUDA device PTX. Throws UsageError with the driver's log if that
  /// fails.
  Kernel createKernel(const std::string& source, const std::string& name,
                      const std::string& buildOptions = "");

  /// Does not wait. A launch that cannot be protected runs once, and record() gives the reason.
  void launch(const Kernel& kernel, const Range& range, const std::vector<Argument>& arguments);

  void write(const Buffer& buffer, std::span<const std::byte> bytes, size_t offset = 0);
  /// Returns only data whose launches passed their checks.
  void read(const Buffer& buffer, std::span<std::byte> bytes, size_t offset = 0);
  /// Waits for every launch and its check.
  void finish();

  /// Launches that have no verdict yet count as unprotected, so call finish() first.
  RunRecord record() const;

 private:
  friend class Campaign;
  friend class Guards;
  friend struct Internals;
  struct State;
  explicit Session(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace twofold
