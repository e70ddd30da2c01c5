#include "runtime/sampling/cuda/case_runner.h"

#include <algorithm>
#include <bit>

#include "runtime/sampling/cuda/examination.h"
#include "support/text.h"

namespace twofold::cuda {
namespace {

Owned<CUmodule> load(const TestCase& testCase, const CudaDevice& device,
                     KernelCommand& launch) try {
  const Api& api = device.api();
  CUmodule module = nullptr;
  api.check(api.cuModuleLoadDataEx(&module, testCase.image.c_str(), 0, nullptr, nullptr),
            "cuModuleLoadDataEx");
  Owned<CUmodule> owned(module, api.cuModuleUnload);
  api.check(api.cuModuleGetFunction(&launch.function, module, testCase.symbol.c_str()),
            "cuModuleGetFunction");
  api.check(api.cuFuncSetAttribute(launch.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                   static_cast<int>(launch.shape.sharedMemBytes)),
            "cuFuncSetAttribute");
  api.cuFuncSetAttribute(launch.function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  // It is in no record.
  launch.kernel = std::make_shared<UnchangedKernel>(
      std::make_shared<ProgramKernel>(nullptr, Options{}, testCase.symbol),
      Parameters::layoutOf(api, launch.function));
  launch.kernel->hasClusters =
      api.attributeOf(launch.function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) != 0;
  return owned;
} catch (const DriverError& error) {
  throw UsageError(formatted("{} cannot load the case's kernel, which was built for {}: {}",
                             device.info().name, testCase.device, error.what()));
}

}  // namespace

std::vector<UnitRuns> runOnEachUnit(const TestCase& testCase,
                                    const std::shared_ptr<CudaDevice>& device, uint32_t runs) {
  // With less, its extents might not find their places.
  constexpr size_t kRoom = 8;
  const CurrentContext current = device->enter();
  Sample sample = testCase.sample;
  const Owned<CUmodule> module = load(testCase, *device, sample.launch);
  Replayer replayer(device, std::max(Scratch::kLeastBytes, std::bit_ceil(kRoom * sample.bytes())));
  const Replayer::Stored stored = replayer.store(std::move(sample)).value_or(Replayer::Stored{});
  for (size_t extent = 0; extent < testCase.inputs.size(); ++extent)
    replayer.writeInputs(stored, extent, testCase.inputs[extent]);

  std::vector<std::multiset<uint64_t>> ofUnit(device->info().units);
  std::map<uint64_t, size_t> votes;
  for (uint32_t unit = 0; unit < ofUnit.size(); ++unit) {
    for (uint32_t run = 0; run < runs; ++run) {
      const std::optional<Difference> found =
          replayer.runOn(stored, unitsToOpen(stored.sample.launch, {&unit, 1}));
      if (!found) {
        throw UsageError(formatted(
            "the launch cannot be kept to unit {}: it needs more, or the device is in use", unit));
      }
      ofUnit[unit].insert(found->digest);
      ++votes[found->digest];
    }
  }
  const auto [usual, count] =
      *std::ranges::max_element(votes, {}, [](const auto& row) { return row.second; });
  if (2 * count <= ofUnit.size() * runs)
    throw UsageError("most runs of the launch disagree, so no unit can be judged");
  std::vector<UnitRuns> all;
  all.reserve(ofUnit.size());
  for (uint32_t unit = 0; unit < ofUnit.size(); ++unit)
    all.push_back({unit, runs, runs - static_cast<uint32_t>(ofUnit[unit].count(usual))});
  return all;
}

}  // namespace twofold::cuda
