#include <algorithm>

#include "api/session_state.h"
#include "device/devices.h"
#include "runtime/kernels/program_source.h"
#include "support/text.h"

namespace twofold {
namespace {

Grid gridOf(const Range& range) {
  const size_t dimensions = range.global.size();
  if (dimensions < 1 || dimensions > 3 ||
      (!range.local.empty() && range.local.size() != dimensions)) {
    throw UsageError("a range needs one to three global sizes, and as many local sizes or none");
  }
  Grid grid{.dimensions = static_cast<uint32_t>(dimensions)};
  std::ranges::copy(range.global, grid.global.begin());
  if (!range.local.empty())
    std::ranges::copy(range.local, grid.local.emplace(Extent{1, 1, 1}).begin());
  return grid;
}

}  // namespace

Session::Session(const Options& options, const std::string& device) {
  const auto run = std::make_shared<RunState>(options, std::make_unique<Journal>());
  const auto protector = std::make_shared<Protector>(openDevice(device), run);
  state_ = std::make_unique<State>(
      State{protector, std::make_shared<Stream>(protector, protector->device().createQueue())});
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

std::string Session::deviceName() const { return state_->protector->device().info().name; }

Buffer Session::createBuffer(size_t bytes) {
  if (bytes == 0) throw UsageError("a buffer cannot be empty");
  std::shared_ptr<Memory> memory = state_->protector->device().allocate(bytes, {});
  state_->stream->queue().zero(*memory, 0, bytes);
  Buffer buffer;
  buffer.state_ = std::make_shared<Buffer::State>(
      Buffer::State{state_->protector, memory, std::make_shared<Allocation>(bytes)});
  buffer.size_ = bytes;
  buffer.state_->allocation->baselines.memory = [memory] { return memory; };
  state_->stream->guardAfterWrite(buffer.state_->whole());
  if (state_->protector->run().injector) state_->buffers.push_back(buffer.state_);
  return buffer;
}

Kernel Session::createKernel(const std::string& source, const std::string& name,
                             const std::string& buildOptions) {
  const auto captured = std::make_shared<const ProgramSource>(
      state_->takesPtx()
          ? ProgramSource{.language = Language::Ptx, .name = "module.ptx", .text = source}
          : captureSource(source, buildOptions));
  std::shared_ptr<DeviceKernel> original;
  try {
    original = state_->protector->device()
                   .build(source, {buildOptions, "-cl-kernel-arg-info"})
                   ->kernel(name);
  } catch (const DriverError& error) {
    throw UsageError(formatted("cannot build kernel {}: {}", name, error.what()));
  }
  Kernel kernel;
  kernel.state_ = std::make_shared<Kernel::State>(Kernel::State{
      state_->protector, std::make_shared<ProtectedKernel>(state_->protector, captured, name,
                                                           [original] { return original; })});
  return kernel;
}

PreparedLaunch Session::State::prepare(const Kernel& kernel, const Range& range,
                                       const std::vector<Argument>& arguments) const {
  const std::shared_ptr<ProtectedKernel>& code = own(kernel.state_).kernel;
  Grid grid = gridOf(range);
  std::vector<LaunchArgument> converted;
  converted.reserve(arguments.size());
  for (const Argument& argument : arguments) {
    if (const auto* local = std::get_if<LocalMemory>(&argument.value_); local && takesPtx()) {
      grid.sharedBytes += local->bytes;
      continue;
    }
    // The driver would take the bytes for a handle.
    if (std::holds_alternative<std::string>(argument.value_) &&
        code->original().takesMemory(converted.size())) {
      throw UsageError(
          formatted("argument {} of {} must be a Buffer", converted.size(), code->name()));
    }
    converted.push_back(convert(argument));
  }
  return {code, grid, std::move(converted)};
}

void Session::State::launch(const PreparedLaunch& launch) const {
  const std::shared_ptr<ProtectedKernel>& code = launch.kernel;
  const std::vector<LaunchArgument>& converted = launch.arguments;
  const Grid& grid = launch.grid;
  const auto launchUnprotected = [&](const std::string& reason) {
    protector->beforeUncontainedLaunch(code->name(), reason);
    DeviceArguments values;
    for (const LaunchArgument& argument : converted) {
      values.push_back(argument.value);
    }
    stream->runUnprotected(converted, true,
                           [&] { stream->queue().launch(code->original(), values, grid); });
    protector->tally(code->name(), reason).countLaunch();
  };
  // Without the exception, which takes as long as the launch.
  const RunState& run = protector->run();
  if (code->method().scheme == Scheme::None && !run.plansEveryLaunch() && !run.bundle)
    return launchUnprotected(whyNoScheme(code->method()));
  try {
    stream->launch(
        code, takesPtx() ? inPtxOrder(converted, manifestOf(*protector, *code)) : converted, grid);
  } catch (const Unprotectable& reason) {
    launchUnprotected(reason.what());
  }
}

void Session::launch(const Kernel& kernel, const Range& range,
                     const std::vector<Argument>& arguments) {
  state_->launch(state_->prepare(kernel, range, arguments));
}

void Session::write(const Buffer& buffer, std::span<const std::byte> bytes, size_t offset) {
  Memory& memory = state_->access(buffer, {offset, bytes.size()}, Access::Write);
  if (bytes.empty()) return;
  ++buffer.state_->uses;
  if (const auto watcher = buffer.state_->watcher.lock()) {
    watcher->write(memory, offset, bytes);
  } else {
    state_->stream->queue().write(memory, offset, bytes);
  }
  state_->stream->guardAfterWrite({buffer.state_->allocation, {offset, bytes.size()}});
}

void Session::read(const Buffer& buffer, std::span<std::byte> bytes, size_t offset) {
  Memory& memory = state_->access(buffer, {offset, bytes.size()}, Access::Read);
  if (const auto watcher = buffer.state_->watcher.lock(); watcher && !bytes.empty()) {
    watcher->read(memory, offset, bytes);
  } else if (!bytes.empty()) {
    state_->stream->queue().read(memory, offset, bytes);
  }
  if (const auto& injector = state_->protector->run().injector) injector->observe(bytes);
}

void Session::finish() {
  state_->stream->settle();
  state_->stream->queue().finish();
}

RunRecord Session::record() const { return state_->protector->run().journal->read(); }

}  // namespace twofold
