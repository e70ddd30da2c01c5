#include <twofold/governor.h>

#include "device/clock.h"
#include "device/nvml.h"
#include "realtime/governor/limits.h"
#include "realtime/schedule/energy.h"
#include "support/text.h"

namespace twofold::governor {
namespace {

constexpr double kMilli = 1e-3;

std::string onlyGpu() {
  const std::vector<std::string> uuids = listGpuUuids();
  if (uuids.empty()) throw UsageError("there is no GPU whose power NVML can read");
  if (uuids.size() > 1) throw UsageError("name one of these GPUs: " + join(uuids, ", "));
  return uuids.front();
}

Draw drawOf(const std::string& uuid) {
  const PowerState state = readPowerState(uuid);
  if (!state.milliwatts) throw UsageError("NVML gives no power for " + printable(uuid));
  Draw draw{kMilli * *state.milliwatts};
  if (state.busyPercent && state.smMegahertz)
    draw.load = {*state.busyPercent / 100.0, static_cast<double>(*state.smMegahertz)};
  if (state.memoryMilliwatts.value_or(0) > 0) draw.memoryWatts = kMilli * *state.memoryMilliwatts;
  return draw;
}

}  // namespace

Meter gpuMeter(const std::string& uuid) {
  const std::string gpu = uuid.empty() ? onlyGpu() : uuid;
  drawOf(gpu);
  Meter meter{[gpu] { return drawOf(gpu); }};
  if (!readMillijoules(gpu)) return meter;
  meter.joules = [gpu] {
    const auto millijoules = readMillijoules(gpu);
    if (!millijoules) throw DriverError("NVML no longer gives the energy of " + gpu);
    return kMilli * static_cast<double>(*millijoules);
  };
  return meter;
}

Measurement measure(const Meter& meter, const std::function<void()>& frame, double seconds) {
  constexpr double kLongest = 3600;
  if (!meter.draw || !meter.joules) throw UsageError("the meter has no energy counter");
  if (!(seconds > 0 && seconds <= kLongest))
    throw UsageError("a measurement must take more than 0 s, and at most an hour");
  // The counter is read on another thread.
  std::exception_ptr failure;
  const auto counter = [&]() -> std::optional<double> {
    try {
      return meter.joules();
    } catch (...) {
      failure = std::current_exception();
      return std::nullopt;
    }
  };
  const auto used = schedule::EnergyMeter::ofCounter(counter).measure(
      frame, std::chrono::ceil<schedule::Duration>(std::chrono::duration<double>(seconds)));
  if (failure) std::rethrow_exception(failure);
  if (!used) throw DriverError("the meter's energy counter stands still");
  Measurement measurement{meter.draw(), used->secondsPerRun};
  measurement.draw.watts = used->watts;
  return measurement;
}

Source budget(double joules, const Meter& meter) {
  if (!isPositive(joules)) throw UsageError("an energy budget must be above 0 J");
  if (!meter.draw) throw UsageError("an energy budget needs a meter");
  const double atStart = meter.joules ? meter.joules() : 0;
  return [=, start = HostClock::now(), last = Reading{0, joules, joules}]() mutable {
    const Draw draw = meter.draw();
    const double seconds = secondsSince(start);
    const double left = meter.joules ? joules - (meter.joules() - atStart)
                                     : last.joulesLeft - draw.watts * (seconds - last.seconds);
    last = {seconds, std::max(left, 0.0), joules, draw};
    return last;
  };
}

}  // namespace twofold::governor
