#include "device/opencl/device_info.h"

#include <algorithm>

#include <unistd.h>

#include "device/device_uuid.h"
#include "manifest/control_block.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::opencl {
namespace {

constexpr cl_uint kAmdVendor = 0x1002;
constexpr cl_uint kIntelVendor = 0x8086;

#ifdef __x86_64__
constexpr Architecture kHostArchitecture = Architecture::X86;
#else
constexpr Architecture kHostArchitecture = Architecture::Unknown;
#endif

Architecture architectureOf(const DeviceInfo& info, cl_uint vendor) {
  const auto has = [&](const char* extension) {
    return std::ranges::count(info.target.extensions, extension) != 0;
  };
  if (info.isCpu) return kHostArchitecture;
  if (has("cl_nv_device_attribute_query")) return Architecture::Nvidia;
  if (has("cl_arm_core_id")) return Architecture::Arm;
  // Mesa's drivers for the same hardware lack the built-ins, and these extensions.
  if (vendor == kAmdVendor && has("cl_amd_device_attribute_query")) return Architecture::Amd;
  if (vendor == kIntelVendor && has("cl_intel_device_attribute_query")) return Architecture::Intel;
  return Architecture::Unknown;
}

uint32_t unitLimitOf(const DeviceInfo& info) {
  uint32_t limit = layout::kMaxUnits;
  if (info.isCpu) limit = static_cast<uint32_t>(std::max(sysconf(_SC_NPROCESSORS_CONF), 1L));
  // SM ids may have gaps.
  if (info.target.architecture == Architecture::Nvidia) limit = 2 * info.units;
  return std::min<uint32_t>(limit, layout::kMaxUnits);
}

std::string uuidOf(const Api& api, cl_device_id device, const DeviceInfo& info) {
  // A driver's UUID for a CPU need not differ between machines.
  if (info.isCpu) return cpuUuid(info.name);
  if (std::ranges::count(info.target.extensions, "cl_khr_device_uuid") == 0) return "";
  return gpuUuid(query<UuidBytes>(api.clGetDeviceInfo, device, CL_DEVICE_UUID_KHR));
}

std::string pciAddressOf(const Api& api, cl_device_id device) {
  cl_device_pci_bus_info_khr bus{};
  if (api.clGetDeviceInfo(device, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof bus, &bus, nullptr) !=
      CL_SUCCESS)
    return "";
  return formatted("{:04X}:{:02X}:{:02X}.{:X}", bus.pci_domain, bus.pci_bus, bus.pci_device,
                   bus.pci_function);
}

}  // namespace

DeviceInfo describeDevice(const Api& api, cl_device_id device) {
  const auto text = [&](cl_device_info key) { return queryText(api.clGetDeviceInfo, device, key); };
  const auto number = [&](cl_device_info key) {
    return query<cl_uint>(api.clGetDeviceInfo, device, key);
  };
  auto* platform = query<cl_platform_id>(api.clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  DeviceInfo info;
  info.name = text(CL_DEVICE_NAME);
  info.driver = queryText(api.clGetPlatformInfo, platform, CL_PLATFORM_VERSION) + ", driver " +
                text(CL_DRIVER_VERSION);
  info.isCpu = (query<cl_device_type>(api.clGetDeviceInfo, device, CL_DEVICE_TYPE) &
                CL_DEVICE_TYPE_CPU) != 0;
  info.units = number(CL_DEVICE_MAX_COMPUTE_UNITS);
  info.maxGroupSize = query<size_t>(api.clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  info.cacheBytes = query<cl_ulong>(api.clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
  auto extents = queryList<size_t>(api.clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  extents.resize(3, 1);
  std::ranges::copy(extents, info.maxGroupExtent.begin());

  Target& target = info.target;
  target.extensions = split(text(CL_DEVICE_EXTENSIONS), " ");
  for (const cl_name_version& feature :
       queryList<cl_name_version>(api.clGetDeviceInfo, device, CL_DEVICE_OPENCL_C_FEATURES)) {
    target.extensions.emplace_back(feature.name);
  }
  target.architecture = architectureOf(info, number(CL_DEVICE_VENDOR_ID));
  if (target.architecture == Architecture::Nvidia) {
    target.generation = number(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV);
  }
  info.uuid = uuidOf(api, device, info);
  info.pciAddress = pciAddressOf(api, device);
  info.correctsMemoryErrors = number(CL_DEVICE_ERROR_CORRECTION_SUPPORT) != 0;
  info.unitLimit = unitLimitOf(info);
  // Too many only costs groups that find no ticket. Intel counts its small EUs as units.
  info.residentItems = target.architecture == Architecture::Intel ? 256 : 2048;
  return info;
}

std::vector<uint32_t> physicalCores(uint32_t count) {
  std::vector<uint32_t> cores(count);
  for (uint32_t cpu = 0; cpu < count; ++cpu) {
    const auto siblings =
        tryReadFile(formatted("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
    const std::vector<std::string> numbers = split(siblings.value_or(""), ",-\n");
    cores[cpu] =
        numbers.empty() ? cpu : static_cast<uint32_t>(parseUnsigned(numbers[0]).value_or(cpu));
  }
  return cores;
}

}  // namespace twofold::opencl
