// Makes a chosen call of a driver fail. The fake CUDA driver and a layer over OpenCL each hold a
// copy, which a client finds with dlsym. Any thread may call these.
#pragma once

#include <cstdint>

extern "C" {

/// Counts calls from now on, and fails the one with this number. The first is 1, so 0 fails none.
/// If the failure is lasting, so does every later call, as when a device is lost.
[[gnu::visibility("default")]] void failDriverCall(uint64_t number, bool lasting);

/// How many calls there have been since failDriverCall.
[[gnu::visibility("default")]] uint64_t driverCallsCounted();
}

namespace failing_calls {

enum class Failure : uint8_t { None, Passing, Lasting };

/// Counts one call, and says what is to become of it.
Failure countCall();

}  // namespace failing_calls
