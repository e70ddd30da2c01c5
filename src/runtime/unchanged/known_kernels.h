// What is known of some libraries' kernels by their names. A name decides how closely a kernel is
// watched, and what advice is given. It never excuses a mismatch.
#pragma once

#include <cstdint>
#include <string>

namespace twofold::cuda {

enum class Habit : uint8_t {
  None,
  /// It adds with atomics, so that whether two runs agree depends on its data.
  MayTurnNondeterministic,
  /// Its results repeat, but a few words of its workspace do not.
  LeavesScratch,
  /// It exchanges data with other devices, so it can run only once.
  Collective,
  /// It waits for the host, and touches no device memory.
  OnlyWaits,
  /// The addresses in its module's variables lead to tables that it only reads.
  ReadsTables,
};

/// `name` is the readable one, and `library` the file that the kernel came from.
Habit habitOf(const std::string& name, const std::string& library);
/// Whether it is a framework's or one of NVIDIA's libraries'. Those are known to keep addresses
/// only in parameters and in tables, and to write no variable that has a value of its own.
bool isFamiliar(const std::string& name, const std::string& library, bool isClosed);
/// Whether no values in its arrays can make it leave them, so that a replay may find any there.
bool staysInBounds(const std::string& name, const std::string& library);
/// Whether its kernels' parameters have parts that nobody sets, and which hold what was on the
/// stack.
bool leavesParametersUnset(const std::string& library);
/// What would make a nondeterministic kernel repeat its results, as a clause.
const char* determinismAdvice(const std::string& name, const std::string& library);

}  // namespace twofold::cuda
