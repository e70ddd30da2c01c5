#include "intercept/cuda/routes.h"

#include "intercept/cuda/interceptor.h"
#include "runtime/injection/flip_injector.h"

namespace twofold::cuda {
namespace {

void settleRoutes(Interceptor& state) {
  for (const auto& route : state.routes.all()) route->settle();
}

}  // namespace

CUcontext primaryContext(const Api& api, CUdevice device) {
  unsigned flags = 0;
  int active = 0;
  CUcontext context = nullptr;
  if (api.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active != 0 &&
      api.cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS) {
    api.cuDevicePrimaryCtxRelease(device);
  }
  return context;
}

// Even without a scheme, a campaign needs the mirror to find the words that a launch changes.
bool Routes::areUsedBy(const Run& run) { return !protectsNothing(run.options) || run.injector; }

bool Routes::areUsedFor(const Run& run, const ProgramKernel& kernel) {
  return kernel.method().scheme != Scheme::None || run.injector;
}

std::vector<std::shared_ptr<UnchangedRoute>> Routes::all() const {
  std::vector<std::shared_ptr<UnchangedRoute>> routes;
  routes.reserve(open_.size());
  for (const auto& [device, route] : open_) routes.push_back(route);
  return routes;
}

std::shared_ptr<UnchangedRoute> Routes::on(CUdevice device) const {
  const auto found = open_.find(device);
  return found != open_.end() ? found->second : nullptr;
}

// Partitions share the code and the memory of the primary context only.
bool Routes::mayOpen(const ContextEntry& context) {
  return context.isPrimary && areUsedBy(context.protector->run()) &&
         !failed_.contains(context.device->handle()) && state_->memory.heap();
}

UnchangedRoute::Parts Routes::partsFor(const std::shared_ptr<ContextEntry>& context) {
  Protector& protector = *context->protector;
  Run& run = protector.run();
  const auto takeOver = [state = state_, context](const std::shared_ptr<Stream>& stream) {
    const StreamPlace place{context, stream};
    const OpaqueAccess access(*state, place);
    stream->access(access.touches(), [&] { access.notePrepared(); });
  };
  const auto campaign =
      run.injector ? std::make_shared<FlipInjector>(*run.injector, context->device->info().name)
                   : nullptr;
  return {.device = context->device,
          .options = run.options,
          .recorder = protector.recorder(),
          .memory = state_->memory,
          .mirrors = protector.mirrors(),
          .units = protector.units(),
          .quarantine = run.quarantine,
          .faultToPlant = run.faultToPlant,
          .campaign = campaign,
          .timer = context->timer,
          .openCaptures = state_->openCaptures,
          .textures = textures,
          .takeOver = takeOver,
          .stopProgram = [](const std::function<void()>& action) { guarded(std::cref(action)); }};
}

// They began without knowing of the route, so it must learn of their work from the streams.
void Routes::awaitEarlierCalls(UnchangedRoute& route, CUdevice device) {
  state_->noteChange();
  state_->protectingCalls.awaitIdle();
  state_->opaqueWorkOn(device).calls.awaitIdle();
  std::vector<std::shared_ptr<Allocation>> written;
  for (const auto& [address, entry] : state_->memory.entries()) {
    if (!entry.allocation->foreignWrites.isIdle()) written.push_back(entry.allocation);
  }
  for (const std::shared_ptr<Allocation>& one : written) one->foreignWrites.awaitIdle();
  for (const auto& [handle, context] : std::map(state_->contexts)) {
    for (const std::shared_ptr<Stream>& stream : context->streams()) route.watch(stream);
  }
}

std::shared_ptr<UnchangedRoute> Routes::open(const std::shared_ptr<ContextEntry>& context) {
  const CUdevice device = context->device->handle();
  const Turn::Held turn(opening_);
  if (std::shared_ptr<UnchangedRoute> route = context->route.lock()) return route;
  if (!mayOpen(*context)) return nullptr;
  if (state_->openCaptures != 0) throw Unprotectable(capturingReason());
  std::shared_ptr<UnchangedRoute> route;
  try {
    route = UnchangedRoute::create(partsFor(context));
  } catch (const Unprotectable& why) {
    failed_.insert(device);
    context->protector->recorder().note(
        std::string("kernels that cannot be rewritten are not protected: ") + why.what());
    return nullptr;
  }
  context->route = open_[device] = route;
  awaitEarlierCalls(*route, device);
  callAtExit<settleRoutes>();
  return route;
}

void Routes::close(CUdevice device) {
  const std::shared_ptr<UnchangedRoute> route = on(device);
  if (!route) return;
  route->settle();
  route->synchronize();
  open_.erase(device);
}

}  // namespace twofold::cuda
