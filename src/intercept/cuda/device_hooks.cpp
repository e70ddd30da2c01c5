// Tells NVIDIA's closed libraries how many SMs their kernels will get. They size grids by that, and
// some of their blocks wait for each other. The program itself is told the truth: PyTorch would
// draw other random numbers otherwise.
#include "intercept/cuda/calling_library.h"
#include "intercept/cuda/interceptor.h"

namespace twofold::cuda {
namespace {

// Nothing if the caller is to see the whole device.
std::optional<uint32_t> unitsForCaller(CUdevice device) {
  // Libraries may ask before each launch, and finding the caller takes microseconds.
  static const bool usesPartitions = Routes::areUsedBy(*processRun());
  if (!usesPartitions) return std::nullopt;
  const std::string_view caller = callingFile();
  if (!isClosedLibrary(caller) || isNccl(caller)) return std::nullopt;
  const Locked state;
  // A library must never get two answers.
  static auto& told = *new std::map<CUdevice, std::optional<uint32_t>>;
  const auto [row, isNew] = told.try_emplace(device);
  try {
    if (isNew) {
      const size_t bad =
          processRun()->quarantine.unitsOf(describeDevice(state->api, device)).size();
      row->second = Halves::unitsOfEach(state->api, device, bad);
    }
  } catch (const DriverError&) {
    return std::nullopt;
  }
  return row->second;
}

std::optional<CUdevice> currentDevice() {
  CUdevice device = 0;
  const bool hasContext = Interceptor::driver().cuCtxGetDevice(&device) == CUDA_SUCCESS;
  return hasContext ? std::optional(device) : std::nullopt;
}

CUresult countClusters(Next<PFN_cuOccupancyMaxActiveClusters_v11070> next, int* count,
                       CUfunction kernel, const CUlaunchConfig* config) {
  const std::optional<CUdevice> device = currentDevice();
  if (!config || !device || !unitsForCaller(*device)) return next(count, kernel, config);
  CUlaunchConfig onPartition = *config;
  const Locked state;
  try {
    const std::shared_ptr<ContextEntry> context = state->currentContext();
    if (const auto route = context ? state->routes.open(context) : nullptr)
      onPartition.hStream = route->partitionStream();
  } catch (const Unprotectable&) {
    onPartition = *config;
  }
  return whileUnlocked([&] { return next(count, kernel, &onPartition); });
}

}  // namespace

void hookDevices(Hooks& hooks) {
  hooks.on_cuDeviceGetAttribute = [](auto next, int* value, CUdevice_attribute attribute,
                                     CUdevice device) {
    const CUresult status = next(value, attribute, device);
    if (status == CUDA_SUCCESS && attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
      *value = static_cast<int>(unitsForCaller(device).value_or(*value));
    return status;
  };
  hooks.on_cuCtxGetDevResource = [](auto next, CUcontext context, CUdevResource* resource,
                                    CUdevResourceType type) {
    const CUresult status = next(context, resource, type);
    const std::optional<CUdevice> device = currentDevice();
    if (status == CUDA_SUCCESS && type == CU_DEV_RESOURCE_TYPE_SM && device) {
      unsigned& units = resource->sm.smCount;
      units = std::min(units, unitsForCaller(*device).value_or(units));
    }
    return status;
  };
  hooks.on_cuOccupancyMaxActiveClusters = countClusters;
}

}  // namespace twofold::cuda
