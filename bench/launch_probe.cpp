// twofold-launch-probe LAUNCHES DEVICE: launches one tiny kernel once to warm up and then LAUNCHES
// times, checks the result, and prints the milliseconds per launch. It uses the OpenCL back end as
// a thin wrapper and none of the protection.
#include <chrono>
#include <cstdio>

#include <twofold/error.h>

#include "device/devices.h"
#include "support/run_host.h"
#include "support/text.h"

// This hides the run from the back end, whose calls then pass the hooks as a plain program's do.
extern "C" [[gnu::visibility("default")]] const twofold::RunHost* twofoldRunHost(
    const char* /*version*/) {
  return nullptr;
}

int main(int argc, char** argv) try {
  using namespace twofold;
  const auto launches = argc == 3 ? parseUnsigned(argv[1]) : std::nullopt;
  if (!launches) throw UsageError("twofold-launch-probe is run by 'twofold bench --suite launch'");
  const std::shared_ptr<Device> device = openDevice(argv[2]);
  const auto kernel =
      device->build("__kernel void count(__global uint* c) { c[get_global_id(0)] += 1; }", {})
          ->kernel("count");
  std::vector<uint32_t> counts(256);
  const auto bytes = std::as_writable_bytes(std::span(counts));
  const std::shared_ptr<Memory> buffer = device->allocate(bytes.size(), bytes);
  const std::unique_ptr<Queue> queue = device->createQueue();
  // As bytes, the back end sets the buffer before every launch, as most programs do.
  const DeviceArgument handle = byValue(buffer->handle());
  const auto launch = [&](uint64_t times) {
    for (uint64_t count = 0; count < times; ++count) {
      queue->launch(*kernel, {handle},
                    {.global = {counts.size(), 1, 1}, .local = Extent{counts.size(), 1, 1}});
    }
    queue->finish();
  };

  launch(1);
  const auto start = std::chrono::steady_clock::now();
  launch(*launches);
  const std::chrono::duration<double, std::milli> elapsed =
      std::chrono::steady_clock::now() - start;
  queue->read(*buffer, 0, bytes);
  if (counts != std::vector(counts.size(), static_cast<uint32_t>(*launches + 1)))
    throw Error("wrong counts");
  std::puts(formatted("{}", elapsed.count() / static_cast<double>(*launches)).c_str());
  return 0;
} catch (const std::exception& error) {
  twofold::printMessage(error.what());
  return 1;
}
