// A plan is refused by its file's name, or else it is saved and comes back with the same times.
#include <twofold/schedule.h>

#include "memory_file.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace twofold::schedule;
  using twofold::test::MemoryFile;
  const MemoryFile file({reinterpret_cast<const char*>(data), size});
  Plan plan;
  try {
    plan = readPlan(file.path());
  } catch (const twofold::UsageError& error) {
    if (!std::string_view(error.what()).starts_with(file.path())) std::abort();
    return 0;
  }
  const Plan again = readPlan(MemoryFile(toToml(plan)).path());
  for (size_t index = 0; index < plan.streams.size(); ++index) {
    const PeriodicStream& one = plan.streams[index];
    const PeriodicStream& other = again.streams.at(index);
    if (one.name != other.name || one.period.seconds() != other.period.seconds() ||
        one.deadline != other.deadline || one.offset != other.offset)
      std::abort();
  }
  if (plan.cpu && plan.cpu->item.time != again.cpu->item.time) std::abort();
  return 0;
}
