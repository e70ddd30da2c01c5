// The calls that launch a kernel.
#include "intercept/cuda/launch.h"

namespace twofold::cuda {
namespace {

CUresult launchWithAttributes(Next<PFN_cuLaunchKernelEx_v11060> next, const CUlaunchConfig* config,
                              CUfunction kernel, void** parameters, void** extra) {
  const auto unchanged = [&] { return next(config, kernel, parameters, extra); };
  if (!config || (config->numAttrs != 0 && !config->attrs)) return unchanged();
  LaunchCall call{kernel,
                  {config->gridDimX, config->gridDimY, config->gridDimZ},
                  {config->blockDimX, config->blockDimY, config->blockDimZ},
                  config->sharedMemBytes,
                  next.stream(config->hStream),
                  parameters,
                  extra};
  call.setAttributes({config->attrs, config->numAttrs});
  return launch(call, std::ref(unchanged));
}

// The cooperative call has no `extra`.
constexpr auto kLaunch = [](auto next, CUfunction kernel, unsigned blocksX, unsigned blocksY,
                            unsigned blocksZ, unsigned threadsX, unsigned threadsY,
                            unsigned threadsZ, unsigned sharedBytes, CUstream stream,
                            void** parameters, auto... extra) {
  const auto unchanged = [&] {
    return next(kernel, blocksX, blocksY, blocksZ, threadsX, threadsY, threadsZ, sharedBytes,
                stream, parameters, extra...);
  };
  LaunchCall call{kernel,      {blocksX, blocksY, blocksZ}, {threadsX, threadsY, threadsZ},
                  sharedBytes, next.stream(stream),         parameters,
                  extra...};
  static constexpr CUlaunchAttribute kTogether{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                               .value = {.cooperative = 1}};
  if (sizeof...(extra) == 0) call.setAttributes({&kTogether, 1});
  return launch(call, std::ref(unchanged));
};

// Each part is prepared on its own stream, and the one call is made inside them all.
CUresult launchParts(std::span<const CUDA_LAUNCH_PARAMS> parts,
                     const std::function<CUresult()>& runUnchanged) {
  if (parts.empty()) return runUnchanged();
  const CUDA_LAUNCH_PARAMS& part = parts.front();
  return launch({.kernel = part.function,
                 .stream = part.hStream ? part.hStream : CU_STREAM_LEGACY,
                 .parameters = part.kernelParams,
                 .obstacle = kCooperative,
                 .mustRunOnce = true},
                [&] { return launchParts(parts.subspan(1), runUnchanged); });
}

// The block's shape and the arguments come from earlier calls, which only the driver has kept.
CUresult launchPrepared(CUfunction kernel, CUstream stream,
                        const std::function<CUresult()>& runUnchanged) {
  return launch({.kernel = kernel,
                 .stream = stream,
                 .obstacle = "it is launched with cuLaunch or cuLaunchGrid; use cuLaunchKernel",
                 .mustRunOnce = true},
                runUnchanged);
}

}  // namespace

void hookLaunches(Hooks& hooks) {
  constexpr auto kOnDefaultStream = [](auto next, CUfunction kernel, auto... grid) {
    return launchPrepared(kernel, next.stream(), [&] { return next(kernel, grid...); });
  };
  hooks.on_cuLaunch = kOnDefaultStream;
  hooks.on_cuLaunchGrid = kOnDefaultStream;
  hooks.on_cuLaunchGridAsync = [](auto next, CUfunction kernel, int width, int height,
                                  CUstream stream) {
    return launchPrepared(kernel, next.stream(stream),
                          [&] { return next(kernel, width, height, stream); });
  };
  hooks.on_cuLaunchCooperativeKernelMultiDevice = [](auto next, CUDA_LAUNCH_PARAMS* parts,
                                                     unsigned count, unsigned flags) {
    return launchParts({parts, parts ? count : 0}, [&] { return next(parts, count, flags); });
  };
  hooks.on_cuLaunchKernel = kLaunch;
  hooks.on_cuLaunchCooperativeKernel = kLaunch;
  hooks.on_cuLaunchKernelEx = launchWithAttributes;
}

}  // namespace twofold::cuda
