#include "realtime/schedule/profiler.h"

#include <algorithm>
#include <thread>

#include "api/session_state.h"
#include "device/clock.h"
#include "realtime/schedule/plan.h"
#include "runtime/config/settings.h"

namespace twofold::schedule {
namespace {

using namespace std::chrono_literals;

// A scheduled job begins with waking a thread, and finds its processor at rest.
constexpr Duration kRest = 2ms;
constexpr int kWarmUps = 2;

struct Subject {
  Cost* cost;
  std::function<void()> run;
};

Item someItem(const Plan& plan, size_t index) {
  return {static_cast<uint32_t>(index % plan.streams.size()),
          static_cast<int64_t>(index / plan.streams.size())};
}

// Sorted.
std::vector<Duration> sample(const std::function<void()>& run, uint32_t samples) {
  for (int count = 0; count < kWarmUps; ++count) run();
  std::vector<Duration> times;
  for (uint32_t count = 0; count < samples; ++count) {
    const HostClock::time_point start = HostClock::now() + kRest;
    std::this_thread::sleep_until(start);
    run();
    times.push_back(HostClock::now() - start);
  }
  std::ranges::sort(times);
  return times;
}

// Above idle, which is spent under any schedule. Empty unless every job shows on the meter.
std::vector<double> meteredJoules(const std::vector<Subject>& subjects, const EnergyMeter& meter,
                                  Duration time) {
  const auto idle = meter.measure([] { std::this_thread::sleep_for(kRest); }, time);
  if (!idle) return {};
  std::vector<double> joules;
  for (const Subject& subject : subjects) {
    const auto busy = meter.measure(subject.run, time);
    if (!busy || busy->watts <= idle->watts) return {};
    joules.push_back((busy->watts - idle->watts) * busy->secondsPerRun);
  }
  return joules;
}

void measure(const std::vector<Subject>& subjects, const EnergyMeter& meter, auto& processor,
             const char* name, const ProfileOptions& options) {
  // A size that is not listed, or a batch that the run's start or end cuts short, must fit the time
  // of a larger one.
  Duration longest{};
  std::vector<Duration> medians;
  for (const Subject& subject : subjects) {
    const std::vector<Duration> times = sample(subject.run, options.samples);
    longest = std::max(longest, times.back());
    subject.cost->time = std::chrono::ceil<std::chrono::microseconds>(longest * options.headroom);
    medians.push_back(times[times.size() / 2]);
  }
  const std::vector<double> metered = meteredJoules(subjects, meter, options.metering);
  for (size_t index = 0; index < subjects.size(); ++index) {
    std::optional<double>& joules = subjects[index].cost->joules;
    if (!metered.empty()) {
      joules = metered[index];
      processor.energySource = meter.source();
    } else if (processor.watts) {
      joules = *processor.watts * inSeconds(medians[index]);
      processor.energySource = EnergySource::User;
    } else if (!joules || processor.energySource != EnergySource::User) {
      throw UsageError(
          formatted("the energy of the {} cannot be measured here; give its power", name));
    }
  }
}

void expectProtected(const RunRecord& before, const RunRecord& after, Scheme scheme) {
  if (after.protectedLaunches + after.unprotectedLaunches ==
      before.protectedLaunches + before.unprotectedLaunches)
    throw UsageError("the function for batches launched nothing in the session that is profiled");
  if (scheme == Scheme::None || after.unprotectedLaunches == before.unprotectedLaunches) return;
  std::vector<std::string> reasons;
  for (const KernelRecord& kernel : after.kernels) {
    if (kernel.unprotectedReason) reasons.push_back(kernel.name + ": " + *kernel.unprotectedReason);
  }
  throw UsageError(
      formatted("the profile would leave out the cost of {}, since launches went unprotected: {}",
                twofold::nameOf(scheme), join(reasons, "; ")));
}

void profileGpu(Plan& plan, const Work& work, const Launcher& launcher,
                const ProfileOptions& options) {
  Gpu& gpu = *plan.gpu;
  std::vector<Item> items;
  while (items.size() < gpu.batches.back().size) items.push_back(someItem(plan, items.size()));
  std::vector<Subject> subjects;
  subjects.reserve(gpu.batches.size());
  for (Batch& batch : gpu.batches) {
    subjects.push_back({&batch.cost, [&, size = batch.size] {
                          work.onGpu(std::span(items).first(size));
                          launcher.finish();
                        }});
  }
  gpu.scheme = launcher.scheme;
  launcher.finish();
  const RunRecord before = launcher.record();
  measure(subjects, launcher.meter(), gpu, "GPU", options);
  expectProtected(before, launcher.record(), *gpu.scheme);
}

}  // namespace

Plan profile(Plan plan, const Work& work, const Launcher& launcher, const ProfileOptions& options) {
  validateShape(plan);
  expectFunctionsFor(plan, work);
  if (options.samples == 0 || !(options.headroom >= 1 && options.headroom <= 1000))
    throw UsageError("a profile needs at least one sample, and a headroom from 1 to 1000");
  if (plan.cpu) {
    size_t count = 0;
    measure({{&plan.cpu->item, [&] { work.onCpu(someItem(plan, count++), 0); }}},
            EnergyMeter::ofHost(), *plan.cpu, "CPU", options);
  }
  if (plan.gpu) profileGpu(plan, work, launcher, options);
  return plan;
}

Plan profile(Plan plan, const Work& work, Session& session, const ProfileOptions& options) {
  const Protector& protector = *Internals::of(session).protector;
  return profile(
      std::move(plan), work,
      {protector.run().options.scheme, [&] { session.finish(); }, [&] { return session.record(); },
       [&] { return EnergyMeter::ofDevice(protector.device().info()); }},
      options);
}

}  // namespace twofold::schedule
