#include <bit>
#include <cstdio>
#include <cstring>
#include <span>

#include "cuda/fake_driver/driver.h"
#include "support/text.h"

using namespace fake;

namespace {

constexpr Dimensions kNoCluster{1, 1, 1};

Dimensions gridOf(const CUDA_KERNEL_NODE_PARAMS& node) {
  return {node.gridDimX, node.gridDimY, node.gridDimZ};
}

Dimensions blockOf(const CUDA_KERNEL_NODE_PARAMS& node) {
  return {node.blockDimX, node.blockDimY, node.blockDimZ};
}

uint64_t residentBlocks(const CUfunc_st& function, uint64_t threads, uint64_t dynamicSharedBytes) {
  require(threads != 0);
  if (threads > function.kernel->maxThreads.value_or(kMaxThreadsPerBlock) ||
      std::cmp_greater(dynamicSharedBytes, function.maxDynamicSharedBytes)) {
    return 0;
  }
  const uint64_t shared = kReservedSharedBytes + function.kernel->sharedBytes + dynamicSharedBytes;
  return std::min({uint64_t{kMaxBlocksPerSm},
                   kMaxThreadsPerSm / kWarpSize / ((threads + kWarpSize - 1) / kWarpSize),
                   kSharedBytesPerSm / shared});
}

void copyArguments(const CUDA_KERNEL_NODE_PARAMS& node, const Kernel& kernel, std::string& out) {
  if (node.extra == nullptr) {
    require(node.kernelParams != nullptr || kernel.parameters.empty());
    for (size_t index = 0; index < kernel.parameters.size(); ++index) {
      const Extent& parameter = kernel.parameters[index];
      std::memcpy(&out[parameter.start], &at(static_cast<char*>(node.kernelParams[index])),
                  parameter.bytes);
    }
    return;
  }
  require(node.kernelParams == nullptr);
  const char* buffer = nullptr;
  const size_t* bytes = nullptr;
  for (void** option = node.extra; *option != CU_LAUNCH_PARAM_END; option += 2) {
    if (addressOf(*option) == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) {
      buffer = static_cast<const char*>(option[1]);
    } else {
      require(addressOf(*option) == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT);
      bytes = static_cast<const size_t*>(option[1]);
    }
  }
  require(at(bytes) >= out.size(), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  std::memcpy(out.data(), &at(buffer), out.size());
}

// No other block fits on an SM beside one of its own.
bool takesWholeSms(const KernelWork& work) { return work.node.sharedMemBytes == kOptInSharedBytes; }

uint32_t& occupiedSms(CUdevice device) {
  static std::array<uint32_t, kDevices> masks{};
  return masks.at(device);
}

// A kernel that takes whole SMs leaves them in no fixed order, so the next one begins elsewhere.
uint32_t& skippedSms(CUdevice device) {
  static std::array<uint32_t, kDevices> counts{};
  return counts.at(device);
}

void checkCluster(const KernelWork& work) {
  const Dimensions size = work.cluster.value_or(kNoCluster);
  require(volume(size) != 0 && volume(size) <= 8, CUDA_ERROR_INVALID_CLUSTER_SIZE);
  for (size_t axis = 0; axis < 3; ++axis) {
    require(gridOf(work.node)[axis] % size[axis] == 0, CUDA_ERROR_INVALID_CLUSTER_SIZE);
  }
}

}  // namespace

KernelWork::KernelWork(const CUDA_KERNEL_NODE_PARAMS& given, CUcontext context) : node(given) {
  CUfunc_st& function =
      functionOf(given.func != nullptr ? static_cast<void*>(given.func) : given.kern, context);
  const Kernel& kernel = *function.kernel;
  require(function.module->context == context->owner, CUDA_ERROR_INVALID_HANDLE);
  require(volume(gridOf(node)) != 0 && node.gridDimX <= INT32_MAX && node.gridDimY <= UINT16_MAX &&
          node.gridDimZ <= UINT16_MAX && node.blockDimZ <= 64 &&
          residentBlocks(function, volume(blockOf(node)), node.sharedMemBytes) != 0 &&
          kernel.block.value_or(blockOf(node)) == blockOf(node));
  cluster = kernel.cluster;

  arguments = std::make_shared<std::string>(kernel.parameterBytes, '\0');
  fillWithNoise(arguments->data(), arguments->size());
  copyArguments(given, kernel, *arguments);
  argumentPointers = std::make_shared<std::vector<void*>>();
  for (const Extent& parameter : kernel.parameters) {
    argumentPointers->push_back(&(*arguments)[parameter.start]);
  }
  node.func = &function;
  node.ctx = context;
  node.kernelParams = argumentPointers->data();
  node.extra = nullptr;
}

void fake::launch(const KernelWork& work, CUctx_st& context, const std::function<void()>& onSleep) {
  const CUfunc_st& function = driver().functions[work.node.func];
  uint32_t& occupied = occupiedSms(context.device);
  while ((context.smMask & ~occupied) == 0) letOthersCall();
  try {
    interpret({*function.kernel, gridOf(work.node), blockOf(work.node),
               work.cluster.value_or(kNoCluster), work.node.sharedMemBytes, *work.arguments,
               context.smMask & ~occupied, context.device, driver().memory, onSleep,
               takesWholeSms(work) ? &occupied : nullptr,
               takesWholeSms(work) ? 0 : std::exchange(skippedSms(context.device), 0)});
  } catch (const Failure& failure) {
    // As on a device, the launch itself succeeds.
    std::fprintf(stderr, "fake CUDA: %s\n", failure.message.c_str());
    context.owner->stickyError = failure.result;
  }
}

bool fake::launchInBackground(const KernelWork& work, CUstream_st& stream) {
  const auto part = twofold::environmentValue("FAKE_CUDA_BACKGROUND");
  const bool isNamed = part && work.node.func->kernel->name.find(*part) != std::string::npos;
  if (!isNamed && !takesWholeSms(work)) return false;
  static uint32_t turns = 0;
  if (takesWholeSms(work)) skippedSms(stream.context->device) = 1 + turns++ % (kSms - 1);
  runInBackground(stream,
                  [work, context = stream.context] { launch(work, *context, letOthersCall); });
  return true;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** extra) {
  return call([&] {
    CUcontext context = streamOf(at(config).hStream).context;
    KernelWork work(
        {function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
         config->blockDimY, config->blockDimZ, config->sharedMemBytes, arguments, extra},
        context);
    for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
      const CUlaunchAttributeValue& value = attribute.value;
      if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
        work.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
      } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && value.cooperative != 0) {
        work.cooperative = true;
        const uint64_t resident =
            residentBlocks(*work.node.func, volume(blockOf(work.node)), config->sharedMemBytes);
        require(volume(gridOf(work.node)) <= resident * std::popcount(context->smMask),
                CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
      }
    }
    checkCluster(work);
    submit(config->hStream, work);
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ,
                        unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                        CUstream stream, void** arguments, void** extra) {
  const CUlaunchConfig config{gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream};
  return cuLaunchKernelEx(&config, function, arguments, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned gridX, unsigned gridY,
                                   unsigned gridZ, unsigned blockX, unsigned blockY,
                                   unsigned blockZ, unsigned sharedBytes, CUstream stream,
                                   void** arguments) {
  CUlaunchAttribute cooperative{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}};
  const CUlaunchConfig config{gridX,  gridY,       gridZ,  blockX,       blockY,
                              blockZ, sharedBytes, stream, &cooperative, 1};
  return cuLaunchKernelEx(&config, function, arguments, nullptr);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t dynamicSharedBytes) {
  return call([&] {
    at(blocks) = static_cast<int>(
        residentBlocks(functionOf(function, &currentContext()), threads, dynamicSharedBytes));
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, CUfunction function,
                                                              int threads,
                                                              size_t dynamicSharedBytes, unsigned) {
  return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, dynamicSharedBytes);
}
