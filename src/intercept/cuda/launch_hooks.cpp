// The three calls that launch a kernel.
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

}  // namespace

void hookLaunches(Hooks& hooks) {
  hooks.on_cuLaunchKernel = kLaunch;
  hooks.on_cuLaunchCooperativeKernel = kLaunch;
  hooks.on_cuLaunchKernelEx = launchWithAttributes;
}

}  // namespace twofold::cuda
