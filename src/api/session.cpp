#include <algorithm>

#include "api/session_state.h"
#include "device/devices.h"
#include "runtime/kernels/program_source.h"
#include "runtime/memory/resolver.h"
#include "runtime/under_run.h"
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

class SessionRequest : public LaunchRequest {
 public:
  SessionRequest(const PreparedLaunch& launch, Queue& queue) : launch_(&launch), queue_(&queue) {}

  Grid grid() override { return launch_->grid; }
  std::vector<LaunchArgument> arguments(const KernelManifest& manifest) override {
    if (launch_->kernel->source().language != Language::Ptx) return launch_->arguments;
    return resolveArguments(manifest, launch_->arguments);
  }
  std::vector<Touch> reach() override { return writesTo(launch_->arguments); }
  bool runOnce() override {
    DeviceArguments values;
    values.reserve(launch_->arguments.size());
    for (const LaunchArgument& argument : launch_->arguments) values.push_back(argument.value);
    queue_->launch(launch_->kernel->original(), values, launch_->grid);
    return true;
  }

 private:
  const PreparedLaunch* launch_;
  Queue* queue_;
};

}  // namespace

Session::State::State(std::shared_ptr<Device> device, std::shared_ptr<Run> run)
    : protector(std::make_shared<Protector>(std::move(device), std::move(run))),
      stream(protector->createStream(protector->device().createQueue())) {}

Session::Session(const Options& options, const std::string& device) {
  // First, so that bad options are named even where there is no device.
  const std::shared_ptr<Run> run = createLibraryRun(options);
  state_ = std::make_unique<State>(openDevice(device), run);
}

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}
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
  buffer.state_->allocation->guard.memory = [memory] { return memory; };
  state_->stream->noteFilled(buffer.state_->whole());
  if (state_->stream->resultsAreObserved()) state_->buffers.push_back(buffer.state_);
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
      state_->protector,
      state_->protector->createKernel(captured, name, [original] { return original; })});
  return kernel;
}

PreparedLaunch Session::State::prepare(const Kernel& kernel, const Range& range,
                                       const std::vector<Argument>& arguments) const {
  const std::shared_ptr<RewrittenKernel>& code = own(kernel.state_).kernel;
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
  SessionRequest request(launch, stream->queue());
  protector->dispatcher().dispatch(*stream, launch.kernel, request);
}

void Session::launch(const Kernel& kernel, const Range& range,
                     const std::vector<Argument>& arguments) {
  state_->launch(state_->prepare(kernel, range, arguments));
}

void Session::write(const Buffer& buffer, std::span<const std::byte> bytes, size_t offset) {
  const Touch touch{state_->regionOf(buffer, {offset, bytes.size()}), Access::Write};
  state_->stream->access({&touch, 1}, [&] {
    if (bytes.empty()) return;
    Buffer::State& target = *buffer.state_;
    ++target.uses;
    if (const auto watcher = target.watcher.lock())
      return watcher->write(*target.memory, offset, bytes);
    state_->stream->queue().write(*target.memory, offset, bytes);
  });
}

void Session::read(const Buffer& buffer, std::span<std::byte> bytes, size_t offset) {
  const Touch touch{state_->regionOf(buffer, {offset, bytes.size()}), Access::Read};
  state_->stream->access({&touch, 1}, [&] {
    if (bytes.empty()) return;
    const Buffer::State& source = *buffer.state_;
    if (const auto watcher = source.watcher.lock())
      return watcher->read(*source.memory, offset, bytes);
    state_->stream->queue().read(*source.memory, offset, bytes);
  });
  state_->stream->showResult(bytes);
}

void Session::finish() {
  state_->stream->settle();
  state_->stream->queue().finish();
}

RunRecord Session::record() const { return state_->protector->run().journal->read(); }

}  // namespace twofold
