// What lies behind the public classes of session.h.
#pragma once

#include <twofold/session.h>

#include "runtime/protector.h"
#include "support/text.h"

namespace twofold {

class GuardKernels;

/// Makes the program's transfers of a guarded buffer, with what its guards need around them.
class BufferWatcher {
 public:
  virtual ~BufferWatcher() = default;
  virtual void read(Memory& memory, size_t offset, std::span<std::byte> bytes) = 0;
  virtual void write(Memory& memory, size_t offset, std::span<const std::byte> bytes) = 0;
};

struct Buffer::State {
  Region whole() const { return {allocation, {0, allocation->size()}}; }

  std::shared_ptr<Protector> owner;
  std::shared_ptr<Memory> memory;
  std::shared_ptr<Allocation> allocation;
  std::weak_ptr<BufferWatcher> watcher;
  /// Counts the launches and writes that may have changed it.
  uint64_t uses = 0;
};

struct Kernel::State {
  std::shared_ptr<Protector> owner;
  std::shared_ptr<RewrittenKernel> kernel;
};

/// One of the program's launches, in the runtime's terms.
struct PreparedLaunch {
  std::shared_ptr<RewrittenKernel> kernel;
  Grid grid;
  std::vector<LaunchArgument> arguments;
};

struct Session::State {
  State(std::shared_ptr<Device> device, std::shared_ptr<Run> run);

  std::shared_ptr<Protector> protector;
  std::shared_ptr<Stream> stream;
  /// Only in a campaign.
  std::vector<std::weak_ptr<Buffer::State>> buffers;
  /// Built for the first guards.
  std::shared_ptr<GuardKernels> guardKernels;

  bool takesPtx() const { return protector->device().info().language == Language::Ptx; }

  template <class Part>
  Part& own(const std::shared_ptr<Part>& part) const {
    if (!part || part->owner != protector) {
      throw UsageError("the buffer or kernel does not belong to this session");
    }
    return *part;
  }

  Region regionOf(const Buffer& buffer, ByteRange range) const {
    const Buffer::State& state = own(buffer.state_);
    if (range.offset > buffer.size() || range.size > buffer.size() - range.offset) {
      throw UsageError(formatted("{} bytes at offset {} do not fit a buffer of {} bytes",
                                 range.size, range.offset, buffer.size()));
    }
    return {state.allocation, range};
  }

  LaunchArgument convert(const Argument& argument) const {
    if (const auto* local = std::get_if<LocalMemory>(&argument.value_))
      return {LocalBytes{local->bytes}};
    if (const auto* bytes = std::get_if<std::string>(&argument.value_)) return {*bytes};
    Buffer::State& buffer = own(std::get<Buffer>(argument.value_).state_);
    ++buffer.uses;
    return {buffer.memory, buffer.whole()};
  }

  // The two halves of Session::launch.
  PreparedLaunch prepare(const Kernel& kernel, const Range& range,
                         const std::vector<Argument>& arguments) const;
  void launch(const PreparedLaunch& launch) const;
};

/// Lets the components that are built on a session reach it.
struct Internals {
  using SessionState = Session::State;

  static Session::State& of(const Session& session) { return *session.state_; }
  static Buffer::State& of(const Session& session, const Buffer& buffer) {
    return of(session).own(buffer.state_);
  }
  static Kernel::State& of(const Session& session, const Kernel& kernel) {
    return of(session).own(kernel.state_);
  }
};

}  // namespace twofold
