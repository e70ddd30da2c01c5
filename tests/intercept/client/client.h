// A plain OpenCL program that knows nothing of Twofold. Its arguments name a scenario, which checks
// its own results. Scenarios leave their objects to the end of the process, as many programs do.
#pragma once

#include <map>
#include <source_location>
#include <string>
#include <vector>

#include "intercept/client/api.h"

namespace client {

using Words = std::vector<cl_uint>;
using Events = std::vector<cl_event>;
using Where = std::source_location;

// PoCL compiles a kernel again for each group size, so nearly all launches share one shape.
inline constexpr size_t kCount = 1024;
inline constexpr size_t kGroup = 64;
inline constexpr size_t kBytes = kCount * sizeof(cl_uint);

/// Ends the process with status 1 unless the condition holds.
void require(bool condition, const std::string& what, Where where = Where::current());
void ok(cl_int status, Where where = Where::current());
/// Ends the process with status 77 unless the device has the feature.
void skipUnless(bool present, const std::string& feature);
/// Writes a line to stdout at once.
void say(const std::string& line);

/// Stands in for the status pointer of a call that creates an object, and requires success.
class Checked {
 public:
  explicit Checked(Where where = Where::current()) : where_(where) {}
  ~Checked() { ok(status_, where_); }
  operator cl_int*() { return &status_; }

 private:
  cl_int status_ = CL_SUCCESS;
  Where where_;
};

template <class Value>
Value query(auto function, auto object, cl_uint key, Where where = Where::current()) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers
  ok(function(object, key, sizeof value, static_cast<void*>(&value), nullptr), where);
  return value;
}

template <class... Values>
void setArguments(cl_kernel kernel, const Values&... values) {
  cl_uint index = 0;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers
  (ok(cl.SetKernelArg(kernel, index++, sizeof values, static_cast<const void*>(&values))), ...);
}

/// Distinct values that depend on the seed.
Words pattern(cl_uint seed, size_t count = kCount);
/// What the kernel `advance` does, on the host.
void advanceOnHost(Words& words, size_t first = 0, size_t count = kCount);

/// A buffer, and what it should hold.
struct Tracked {
  cl_mem buffer = nullptr;
  Words expected;
};

cl_event enqueue(cl_command_queue queue, cl_kernel kernel, const Events& after = {});

class Client {
 public:
  explicit Client(std::vector<std::string> scenarioArguments);

  std::string deviceText(cl_device_info key) const;
  cl_command_queue createQueue(cl_command_queue_properties properties = 0) const;
  cl_program createProgram(const std::string& source) const;
  cl_program build(const std::string& source, const std::string& options = "") const;
  /// A new kernel object from the program that the scenarios share.
  cl_kernel kernel(const char* name);
  Tracked track(Words contents = pattern(1)) const;

  /// Updates the first kCount words in place, on the device and in `expected`.
  cl_event advance(Tracked& data, cl_command_queue on = nullptr, const Events& after = {});
  Words read(cl_mem buffer, size_t count = kCount) const;
  void verify(const Tracked& data, Where where = Where::current()) const;

  std::vector<std::string> arguments;
  cl_device_id device;
  cl_context context;
  cl_command_queue queue;

 private:
  cl_program shared_ = nullptr;
  cl_kernel advance_ = nullptr;
};

/// The source of `advance`.
extern const char* const kAdvanceSource;

using Scenarios = std::map<std::string, void (*)(Client&)>;
Scenarios launchScenarios();
Scenarios memoryScenarios();
Scenarios eventScenarios();
Scenarios programScenarios();
Scenarios lifetimeScenarios();
Scenarios observerScenarios();
Scenarios stressScenarios();
Scenarios failureScenarios();
Scenarios unorderedScenarios();
Scenarios watchScenarios();

}  // namespace client
