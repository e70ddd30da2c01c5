#include "runtime/sampling/opencl/events.h"

#include "support/state_lock.h"

namespace twofold::opencl {

Progress progressOf(const Api& api, const EventHandle& event) {
  cl_int status = CL_QUEUED;
  check(api.clGetEventInfo(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                           nullptr),
        "clGetEventInfo");
  if (status == CL_COMPLETE) return Progress::Complete;
  return status < CL_COMPLETE ? Progress::Failed : Progress::UnderWay;
}

Progress awaitEnd(const Api& api, const EventHandle& event, std::chrono::seconds patience) {
  const HostClock::time_point enough = HostClock::now() + patience;
  for (;;) {
    const Progress progress = progressOf(api, event);
    if (progress != Progress::UnderWay || HostClock::now() >= enough) return progress;
    const Unlocked unlocked;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

double secondsOf(const Api& api, const EventHandle& event) {
  const auto at = [&](cl_profiling_info key) {
    return query<cl_ulong>(api.clGetEventProfilingInfo, event.get(), key);
  };
  const cl_ulong start = at(CL_PROFILING_COMMAND_START);
  const cl_ulong end = at(CL_PROFILING_COMMAND_END);
  return start != 0 && end > start ? static_cast<double>(end - start) / 1e9 : 0;
}

EndTime::EndTime(const Api& api, const EventHandle& event) {
  auto owner = std::make_unique<Shared>(time_);
  const auto tell = [](cl_event /*event*/, cl_int /*status*/, void* data) {
    (*std::unique_ptr<Shared>(static_cast<Shared*>(data)))->store(HostClock::now());
  };
  check(api.clSetEventCallback(event.get(), CL_COMPLETE, tell, owner.get()), "clSetEventCallback");
  std::ignore = owner.release();
}

}  // namespace twofold::opencl
