#include "intercept/cuda/watch.h"

#include <algorithm>

#include "device/cuda/queue.h"
#include "intercept/cuda/unchanged_launch.h"

namespace twofold::cuda {
namespace {

void finishSamples(Interceptor& state) {
  for (const auto& [handle, context] : std::map(state.contexts)) state.watch->finish(*context);
}

bool hasWrittenVariable(const Interceptor& state, const void* module) {
  return std::ranges::any_of(state.memory.entries(), [&](const auto& row) {
    return row.second.module == module && row.second.wasWritten;
  });
}

std::optional<Reason> obstacleInCode(const Api& api, const KernelInContext& kernel) {
  const UnchangedKernel& described = *kernel.unchanged;
  if (!kernel.module) return std::nullopt;
  const std::optional<std::string> ptx = described.isFamiliar ? std::nullopt : ptxOf(api, kernel);
  const std::optional<ptx::Doubt> doubt = doubtAbout(described.accesses);
  bool keepsState = described.whyOnce && described.whyOnce->code == ReasonCode::SharedState;
  // In a module's PTX, any kernel is taken to call what one of them calls.
  if (ptx && keepsState && doubt != ptx::Doubt::WritesVariable)
    keepsState = ptx::stateOfPtx(*ptx).anyKernelMayCallOut;
  if (keepsState)
    return Reason{ReasonCode::SharedState,
                  "it prints, allocates or may write a __device__ variable"};
  if (ptx && ptx->find("%smid") != std::string::npos)
    return Reason{ReasonCode::NotRewritable, "it asks where it runs, which differs in a replay"};
  if (doubt || hasWideIndex(described.accesses)) return hiddenAddressReason();
  return std::nullopt;
}

}  // namespace

TensorExtents& tensorExtents() {
  // Never destroyed: tensors are freed until the process ends.
  static auto* const all = new TensorExtents;
  return *all;
}

std::shared_ptr<Sampler> Watch::samplerFor(const std::shared_ptr<ContextEntry>& context) {
  OfDevice& own = devices_[context->device->handle()];
  if (!own.sampler) {
    Protector& protector = *context->protector;
    Run& run = protector.run();
    own.context = context;
    own.sampler = std::make_shared<Sampler>(Sampler::Parts{context->device, run.options, *run.watch,
                                                           protector.recorder(), protector.units(),
                                                           run.faultToPlant});
    callAtExit<finishSamples>();
  }
  return own.context == context ? own.sampler : nullptr;
}

std::vector<std::shared_ptr<Sampler>> Watch::samplers() const {
  std::vector<std::shared_ptr<Sampler>> all;
  all.reserve(devices_.size());
  for (const auto& [device, own] : devices_) all.push_back(own.sampler);
  return all;
}

WatchedKernel& Watch::watched(KernelInContext& kernel) {
  if (!kernel.watched) {
    kernel.watched = std::make_shared<WatchedKernel>(
        WatchedKernel{kernel.code, kernel.code->unprotectedTally(notSampledReason())});
  }
  return *kernel.watched;
}

std::optional<Reason> Watch::obstacleOf(const WatchedKernel& kernel,
                                        const KernelCommand& launch) const {
  const UnchangedKernel& described = *launch.kernel;
  if (kernel.whyNot) return kernel.whyNot;
  if (described.whyOnce && described.whyOnce->code != ReasonCode::SharedState)
    return described.whyOnce;
  if (!described.module)
    return Reason{ReasonCode::NoSource, "Twofold did not see its module loaded"};
  if (modulesWithAddresses_.contains(described.module))
    return Reason{ReasonCode::UnsupportedMemory,
                  "its module's variables may hold addresses, or change unseen"};
  if (described.mayUseTexture(launch.parameters.words, state_->routes.textures))
    return Reason{ReasonCode::UnsupportedMemory, "it may use a texture or a surface"};
  return std::nullopt;
}

// No handle names another thread's default stream, so that counts as busy.
bool Watch::otherStreamsAreIdle(const StreamPlace& place) const {
  for (const auto& [handle, context] : state_->contexts) {
    for (const std::shared_ptr<Stream>& stream : context->streams()) {
      CUstream other = static_cast<CudaQueue&>(stream->queue()).handle();
      if (stream == place.stream || context->device->handle() != place.context->device->handle())
        continue;
      const CurrentContext current = context->device->enter();
      if (other == CU_STREAM_PER_THREAD || state_->api.cuStreamQuery(other) != CUDA_SUCCESS)
        return false;
    }
  }
  return true;
}

Sampler::Request Watch::requestFor(const StreamPlace& place, KernelInContext& kernel,
                                   const LaunchCall& call) {
  if (call.mustRunOnce) throw Unprotectable(call.whyNotRewritten().value_or(Reason{}));
  const CudaDevice& device = *place.context->device;
  const CurrentContext current = device.enter();
  std::optional<KernelCommand> launch = commandFor(*state_, *place.context, kernel, call);
  if (!launch) throw Unprotectable(ReasonCode::InvalidLaunch, "its parameters are not valid");
  const std::shared_ptr<WatchedKernel> own = kernel.watched;
  if (const std::optional<Reason> why = obstacleOf(*own, *launch)) throw Unprotectable(*why);
  // A replay must not overlap with the kernel that restores its inputs.
  std::erase_if(launch->attributes, [](const CUlaunchAttribute& attribute) {
    return attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  });
  own->image = [state = state_, module = kernel.module] {
    return hasWrittenVariable(*state, module->handle) ? "" : std::string(module->image.whole());
  };
  const bool mustBeAlone = !launch->kernel->isFamiliar && launch->kernel->traits.mayWait;
  const bool isAlone = otherStreamsAreIdle(place);
  if (mustBeAlone && !isAlone) throw Unprotectable(otherStreamsReason());
  // A graph goes on using the tensors that were freed after its capture.
  const bool takesTensors = !call.isNodeOfGraph && own->unfaithfulSamples == 0;
  const SampleSource source{device, memory_, state_->memory,
                            takesTensors ? &tensorExtents() : nullptr};
  const size_t room = devices_.at(device.handle()).sampler->room();
  Sample sample = sampleOf(*launch, source);
  if (sample.bytes() > room && tensorExtents().isEmpty() &&
      staysInBounds(kernel.code->name(), kernel.code->library())) {
    sample = sampleOf(*launch, source, windowFor(sample, own->usualSeconds(), room));
  }
  return {.sample = std::move(sample),
          .kernel = own,
          .windows = windowsAround(state_->memory.reachable(), device),
          .isAlone = isAlone,
          .hasOneThread = devices_.at(device.handle()).thread == threadNumber(),
          .mustBeAlone = mustBeAlone};
}

void Watch::noteWork(const StreamPlace& place) {
  const auto row = devices_.find(place.context->device->handle());
  if (row == devices_.end()) return;
  OfDevice& own = row->second;
  own.thread = own.thread.value_or(threadNumber()) == threadNumber() ? threadNumber() : 0;
  std::optional<RelaxedCapture> relaxed;
  if (state_->openCaptures != 0) relaxed.emplace(state_->api);
  std::atomic<const void*>& sampled = state_->opaqueWorkOn(row->first).sampledStream;
  if (sampled && sampled != place.stream.get()) sampled = nullptr;
  own.sampler->noteWork(place.stream.get());
}

std::shared_ptr<Sampler> Watch::beginSample(const StreamPlace& place, KernelInContext& kernel,
                                            const LaunchCall& call, uint64_t number) {
  WatchedKernel& own = watched(kernel);
  std::shared_ptr<Sampler> sampler = samplerFor(place.context);
  noteWork(place);
  const bool isDrawn = call.isDrawn || number >= own.nextDraw;
  Budget& budget = devices_.at(place.context->device->handle()).sampler->budget();
  if (isDrawn) own.nextDraw = number + 1 + budget.launchesBeforeDraw(own.usualSeconds());
  if (isDrawn && !call.mustRunOnce && !state_->memory.entries().empty())
    noteVariablesIn(call, kernel);
  if (!sampler && isDrawn)
    throw Unprotectable(ReasonCode::UnsupportedLaunch, "only one context of a device is sampled");
  if (!sampler || state_->openCaptures != 0) return nullptr;
  // A capture must not begin meanwhile.
  const Activity::Scope sampling(state_->protectingCalls);
  // Reading its module takes about as long as loading that, and belongs to the job's start too.
  unchangedKernelOf(*state_, *place.context, kernel);
  if (!std::exchange(own.codeWasRead, true)) own.whyNot = obstacleInCode(state_->api, kernel);
  sampler->advance(place.stream);
  if (!isDrawn || !(call.isDrawn || budget.takesDraw(own.usualSeconds())) || !sampler->isReady())
    return nullptr;
  const HostClock::time_point start = HostClock::now();
  sampler->leaveRoom(0);
  const auto chargeHost = [&] {
    budget.charge(secondsSince(start));
    own.tally.addOverhead(static_cast<uint64_t>(secondsSince(start) * 1e9));
  };
  std::optional<Sampler::Request> request;
  try {
    request = requestFor(place, kernel, call);
  } catch (const Unprotectable&) {
    chargeHost();
    throw;
  }
  chargeHost();
  request->number = number;
  if (request->isAlone)
    state_->opaqueWorkOn(place.context->device->handle()).sampledStream = place.stream.get();
  return sampler->begin(place.stream, std::move(*request)) ? sampler : nullptr;
}

void Watch::leaveRoom(CUdevice device, size_t newBytes) {
  if (const auto row = devices_.find(device); row != devices_.end())
    std::shared_ptr(row->second.sampler)->leaveRoom(newBytes);
}

void Watch::forget(ByteRange addresses, CUstream stream) {
  const RangeSet gone = memory_.remove(addresses);
  if (gone.isEmpty()) return;
  for (const std::shared_ptr<Sampler>& sampler : samplers()) sampler->beforeFreeing(gone, stream);
}

void Watch::giveScratchBack(CUdevice device) {
  if (const auto row = devices_.find(device); row != devices_.end())
    std::shared_ptr(row->second.sampler)->giveScratchBack();
}

size_t Watch::scratchBytesOn(CUdevice device) const {
  const auto row = devices_.find(device);
  return row != devices_.end() ? row->second.sampler->scratchBytes() : 0;
}

void Watch::beforeWriting(const void* module) {
  for (const std::shared_ptr<Sampler>& sampler : samplers()) sampler->dropSamplesOf(module);
}

void Watch::beforeUnseenWrite(std::optional<CUdeviceptr> address) {
  std::set<const void*> modules;
  for (const MemoryEntry* variable :
       state_->memory.entriesIn(address ? ByteRange{*address, 1} : ByteRange{0, SIZE_MAX})) {
    if (modulesWithAddresses_.insert(variable->module).second) modules.insert(variable->module);
  }
  for (const void* module : modules) beforeWriting(module);
}

// A kernel that gets a variable's address may write it, also in launches that are only counted.
void Watch::noteVariablesIn(const LaunchCall& call, const KernelInContext& kernel) {
  const std::optional<Parameters> parameters =
      Parameters::of(kernel.unchanged ? kernel.unchanged->layout
                                      : Parameters::layoutOf(state_->api, kernel.function),
                     call.parameters, call.extra);
  if (!parameters) return;
  for (const uint64_t word : parameters->words) {
    if (state_->memory.holding(word)) beforeUnseenWrite(word);
  }
}

void Watch::beforeUnloading(const void* module) {
  for (const std::shared_ptr<Sampler>& sampler : samplers()) {
    if (state_->openCaptures == 0 && sampler->hasSamplesOf(module)) sampler->finishSamples();
    sampler->dropSamplesOf(module);
  }
  modulesWithAddresses_.erase(module);
}

void Watch::finish(const ContextEntry& context) {
  const auto row = devices_.find(context.device->handle());
  if (row == devices_.end() || row->second.context.get() != &context || state_->openCaptures != 0)
    return;
  std::shared_ptr(row->second.sampler)->finishSamples();
}

void Watch::forgetContext(CUcontext context) {
  memory_.removeAllOf(context);
  std::erase_if(devices_,
                [&](const auto& row) { return row.second.context->device->context() == context; });
}

}  // namespace twofold::cuda
