// The calls that launch a kernel.
#include "intercept/cuda/launch.h"

namespace twofold::cuda {
namespace {

constexpr const char* kCooperative =
    "it is a cooperative launch, whose blocks may wait for each other";

const char* obstacleIn(std::span<const CUlaunchAttribute> attributes) {
  for (const CUlaunchAttribute& attribute : attributes) {
    const CUlaunchAttributeValue& value = attribute.value;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && value.cooperative != 0)
      return kCooperative;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
        value.clusterDim.x * value.clusterDim.y * value.clusterDim.z > 1) {
      return "it is launched in clusters, whose blocks share memory";
    }
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
        attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) {
      return "it signals an event while it runs";
    }
  }
  return nullptr;
}

CUresult launchWithAttributes(Next<PFN_cuLaunchKernelEx_v11060> next, const CUlaunchConfig* config,
                              CUfunction kernel, void** parameters, void** extra) {
  const auto unchanged = [&] { return next(config, kernel, parameters, extra); };
  if (!config || (config->numAttrs != 0 && !config->attrs)) return unchanged();
  return launch({kernel,
                 {config->gridDimX, config->gridDimY, config->gridDimZ},
                 {config->blockDimX, config->blockDimY, config->blockDimZ},
                 config->sharedMemBytes,
                 next.stream(config->hStream),
                 parameters,
                 extra,
                 obstacleIn({config->attrs, config->numAttrs})},
                std::ref(unchanged));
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
  if (sizeof...(extra) == 0) call.obstacle = kCooperative;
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
                 .obstacle = kCooperative},
                [&] { return launchParts(parts.subspan(1), runUnchanged); });
}

// The block's shape and the arguments come from earlier calls, which only the driver has kept.
CUresult launchPrepared(CUfunction kernel, CUstream stream,
                        const std::function<CUresult()>& runUnchanged) {
  return launch({.kernel = kernel,
                 .stream = stream,
                 .obstacle = "it is launched with cuLaunch or cuLaunchGrid; use cuLaunchKernel"},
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
