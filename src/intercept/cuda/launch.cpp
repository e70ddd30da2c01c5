#include "intercept/cuda/launch.h"

#include "device/cuda/queue.h"
#include "intercept/cuda/arguments.h"
#include "support/symbols.h"

namespace twofold::cuda {
namespace {

constexpr size_t kMostBlocksInYAndZ = 65535;

size_t attributeOf(const Api& api, CUfunction function, CUfunction_attribute key) {
  int value = 0;
  api.cuFuncGetAttribute(&value, key, function);
  return static_cast<size_t>(value);
}

KernelInContext& prepare(Interceptor& state, ContextEntry& context, CUfunction handle) {
  KernelEntry& kernel = state.kernelFor(handle);
  const auto [row, isNew] = kernel.contexts.try_emplace(context.device->context());
  KernelInContext& known = row->second;
  if (!isNew) return known;
  const CurrentContext current = context.device->enter();
  known.function = handle;
  if (kernel.isContextFree &&
      state.api.cuKernelGetFunction(&known.function, reinterpret_cast<CUkernel>(handle)) !=
          CUDA_SUCCESS) {
    known.whyNoPtx = "the driver cannot load it";
    return known;
  }
  // This also makes the driver load it now, which would otherwise count as its running time.
  known.maxGroupSize =
      attributeOf(state.api, known.function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  try {
    if (!kernel.module)
      throw Unprotectable(ReasonCode::NoSource, "Twofold did not see its module loaded");
    const size_t virtualSm = attributeOf(state.api, known.function, CU_FUNC_ATTRIBUTE_PTX_VERSION);
    known.code = std::make_shared<ProtectedKernel>(
        context.protector,
        kernel.module->image.source(kernel.symbol, static_cast<uint32_t>(virtualSm)), kernel.symbol,
        nullptr);
  } catch (const Unprotectable& why) {
    known.whyNoPtx = why.what();
  }
  return known;
}

// The transformed kernel may accept a launch that the driver would have refused.
Grid gridOf(const Api& api, const LaunchCall& call, const KernelInContext& kernel) {
  if (volume(call.threads) > kernel.maxGroupSize || call.blocks[1] > kMostBlocksInYAndZ ||
      call.blocks[2] > kMostBlocksInYAndZ ||
      (call.sharedBytes != 0 &&
       call.sharedBytes >
           attributeOf(api, kernel.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES))) {
    throw Unprotectable(ReasonCode::InvalidLaunch, "its launch is not valid");
  }
  Grid grid{.dimensions = 3, .local = call.threads, .sharedBytes = call.sharedBytes};
  for (size_t axis = 0; axis < 3; ++axis)
    grid.global.at(axis) = call.blocks.at(axis) * call.threads.at(axis);
  return grid;
}

void launchProtected(Interceptor& state, const StreamPlace& place, const LaunchCall& call,
                     KernelInContext& kernel) {
  ContextEntry& context = *place.context;
  if (call.obstacle)
    throw Unprotectable(ReasonCode::UnsupportedLaunch,
                        reasonFor(call.obstacle, state, context, call.kernel));
  if (state.openCaptures != 0)
    throw Unprotectable(ReasonCode::Capturing, "a graph was being captured meanwhile");
  const CurrentContext current = context.device->enter();
  const KernelManifest& manifest = manifestOf(*context.protector, *kernel.code);
  const Grid grid = gridOf(state.api, call, kernel);
  std::vector<LaunchArgument> arguments = argumentsOf(state, context, call, kernel, manifest);
  if (const Heap* heap = state.memory.heap()) context.protector->heap = heap->range();

  auto& queue = static_cast<CudaQueue&>(place.stream->queue());
  std::optional<LaunchTimer::Events> events = context.timer.eventsFor(kernel.launches);
  queue.recordBeforeLaunch(events ? events->start : nullptr);
  state.noteProtectedWork();
  const Journal::Tally tally = place.stream->launch(kernel.code, std::move(arguments), grid);
  if (events) context.timer.stop(std::move(*events), call.stream, {tally});
  if (!manifest.writesThroughPointers) return;
  // Variables lie outside the heap, so such a write reaches no mirror of theirs.
  for (const auto& [address, entry] : state.memory.entries()) {
    if (entry.module) place.stream->beforeAccess(entry.whole(), Access::Write);
  }
}

}  // namespace

const std::string& nameOf(KernelEntry& kernel) {
  if (kernel.name.empty()) kernel.name = readableName(kernel.symbol);
  return kernel.name;
}

std::string whyUnprotectable(Interceptor& state, ContextEntry& context, CUfunction kernel) {
  const KernelInContext& known = prepare(state, context, kernel);
  if (!known.code) return known.whyNoPtx;
  try {
    manifestOf(*context.protector, *known.code);
    return "";
  } catch (const Unprotectable& why) {
    return why.what();
  }
}

std::string reasonFor(const char* obstacle, Interceptor& state, ContextEntry& context,
                      CUfunction kernel) {
  if (!context.protector->run().bundle) return obstacle;
  const std::string why = whyUnprotectable(state, context, kernel);
  return Bundle::isAboutAbsence(why) ? why : obstacle;
}

CUresult runUnprotected(Interceptor& state, const StreamPlace& place, uint64_t number,
                        const std::function<std::vector<Journal::Tally>()>& tallies,
                        const std::function<CUresult()>& run) {
  state.beforeOpaqueWork(place);
  auto& queue = static_cast<CudaQueue&>(place.stream->queue());
  queue.recordBeforeLaunch(nullptr);
  LaunchTimer& timer = place.context->timer;
  std::optional<LaunchTimer::Events> events =
      state.openCaptures == 0 ? timer.eventsFor(number) : std::nullopt;
  if (events) state.api.cuEventRecord(events->start.get(), queue.stream());
  const CUresult status = run();
  if (status != CUDA_SUCCESS) return status;
  std::vector<Journal::Tally> counted = tallies();
  for (Journal::Tally& tally : counted) tally.countLaunch();
  if (events) timer.stop(std::move(*events), queue.stream(), std::move(counted));
  return status;
}

CUresult launch(const LaunchCall& call, const std::function<CUresult()>& runUnchanged) {
  const Locked state;
  const StreamPlace place = call.kernel ? state->streamFor(call.stream) : StreamPlace{};
  if (!place) return runUnchanged();
  KernelInContext& kernel = prepare(*state, *place.context, call.kernel);
  std::string reason = kernel.whyNoPtx;
  if (kernel.code) {
    try {
      launchProtected(*state, place, call, kernel);
      ++kernel.launches;
      return CUDA_SUCCESS;
    } catch (const Unprotectable& why) {
      reason = why.what();
    }
  }
  place.context->protector->beforeUncontainedLaunch(nameOf(state->kernelFor(call.kernel)), reason);
  const auto tally = [&] {
    return std::vector{
        place.context->protector->tally(nameOf(state->kernelFor(call.kernel)), reason)};
  };
  return runUnprotected(*state, place, kernel.launches++, tally, runUnchanged);
}

}  // namespace twofold::cuda
