#include "device/device_uuid.h"

#include <climits>

#include <unistd.h>

#include "support/digest.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold {
namespace {

std::string withDashes(std::string digits) {
  for (const size_t place : {20U, 16U, 12U, 8U}) digits.insert(place, "-");
  return digits;
}

std::string machineName() {
  // In a container or an image, the file may be empty or say "uninitialized".
  constexpr size_t kMachineIdDigits = 32;
  const std::string id = tryReadFile("/etc/machine-id").value_or("");
  if (id.size() >= kMachineIdDigits) return id.substr(0, kMachineIdDigits);
  std::array<char, HOST_NAME_MAX + 1> host{};
  return gethostname(host.data(), host.size() - 1) == 0 ? host.data() : "";
}

}  // namespace

std::string gpuUuid(const UuidBytes& bytes) {
  if (bytes == UuidBytes{}) return "";
  std::string digits;
  for (const unsigned byte : bytes) digits += formatted("{:02x}", byte);
  return "GPU-" + withDashes(digits);
}

std::string cpuUuid(const std::string& deviceName) {
  const std::string machine = machineName();
  return machine.empty() ? "" : "CPU-" + withDashes(digest({machine, deviceName}));
}

}  // namespace twofold
