#include <algorithm>
#include <thread>

#include <twofold/service.h>

#include "api/session_state.h"
#include "realtime/service/batcher.h"
#include "realtime/service/kernels.h"
#include "realtime/service/mailbox.h"

namespace twofold {
namespace service {
namespace {

constexpr size_t kMostRingBytes = size_t{1} << 30;
constexpr uint32_t kMostGroups = 1024;

void requireBetween(const char* name, int64_t value, int64_t low, uint64_t high) {
  if (value < low || std::cmp_greater(value, high))
    throw UsageError(
        formatted("the service's {} is {}, not from {} to {}", name, value, low, high));
}

size_t wholeItems(size_t bytes, size_t each, const char* what) {
  if (bytes % each != 0)
    throw UsageError(formatted("{} bytes are no whole number of {} of {}", bytes, what, each));
  return bytes / each;
}

void validate(const ItemFunction& function, const ServiceOptions& options,
              const DeviceInfo& device) {
  const auto isNamePart = [](unsigned char byte) { return std::isalnum(byte) || byte == '_'; };
  if (function.name.empty() || !std::ranges::all_of(function.name, isNamePart))
    throw UsageError(formatted("'{}' is not the name of a function", printable(function.name)));
  requireBetween("capacity", options.capacity, 1, kOrderCountMask);
  const size_t mostBytes = kMostRingBytes / options.capacity;
  requireBetween("itemBytes", static_cast<int64_t>(function.itemBytes), 1, mostBytes);
  requireBetween("resultBytes", static_cast<int64_t>(function.resultBytes), 1, mostBytes);
  requireBetween("fixedBatch", options.fixedBatch.value_or(1), 1, options.capacity);
  requireBetween("largestBatch", options.largestBatch, 1, kOrderCountMask);
  requireBetween("longestWait", options.longestWait.count(), 0, INT64_MAX);
  requireBetween("groups", options.groups.value_or(1), 1, kMostGroups);
  requireBetween("groupSize", options.groupSize.value_or(1), 1, device.maxGroupSize);
  requireBetween("reservedGroups", options.reservedGroups, 0,
                 options.groups.value_or(kMostGroups) - 1);
  requireBetween("silence in milliseconds", options.silence.count(), 1, 3'600'000);
  if (wholeItems(options.sample.size(), function.itemBytes, "items") == 0 && !options.fixedBatch)
    throw UsageError("the service needs a sample of items to measure, or a fixed batch");
}

std::pair<Dispatch, std::unique_ptr<Engine>> makeEngine(Session& session,
                                                        const ItemFunction& function,
                                                        const ServiceOptions& options) {
  const Protector& protector = *Internals::of(session).protector;
  const bool isChecked =
      methodFor(protector.run().options, function.name + kBatchEnding).scheme != Scheme::None ||
      protector.plansEveryLaunch();
  // Only the caller may trade the session's checks for a persistent kernel.
  if (options.dispatch == Dispatch::Persistent ||
      (options.dispatch == Dispatch::Automatic && !isChecked)) {
    if (auto engine = makePersistentEngine(session, function, options))
      return {Dispatch::Persistent, std::move(engine)};
    if (options.dispatch == Dispatch::Persistent) {
      throw UsageError(formatted("on {} a running kernel cannot talk to the host; launch per batch",
                                 session.deviceName()));
    }
  }
  if (!isChecked) {
    if (auto engine = makeLaunchingEngine(session, function, options))
      return {Dispatch::PerBatch, std::move(engine)};
  }
  return {Dispatch::PerBatch, makeSessionEngine(session, function, options)};
}

/// Keeps every group busy for a moment, through the same rings and copies as real items take.
double measureThroughput(Engine& engine, const ItemFunction& function, ServiceOptions options,
                         uint32_t batch, bool onCpu) {
  constexpr double kSeconds = 0.001;
  options.overload = Overload::BackPressure;
  Batcher batcher(engine, function, options, Controller(batch));
  const size_t window = std::min<size_t>(size_t{batch} * engine.layout().groups, options.capacity);
  std::vector<std::byte> results(batch * function.resultBytes);
  std::span<const std::byte> unsent;
  size_t underWay = 0;
  const HostClock::time_point start = HostClock::now();
  for (bool feeding = true; feeding || underWay != 0;) {
    while (feeding && underWay < window) {
      if (unsent.empty()) unsent = options.sample;
      const size_t bytes = std::min(unsent.size(), (window - underWay) * function.itemBytes);
      underWay += batcher.put(unsent.first(bytes), Priority::Normal);
      unsent = unsent.subspan(bytes);
    }
    feeding = secondsSince(start) < kSeconds;
    if (!feeding) batcher.flush();
    batcher.advance(HostClock::now());
    while (const size_t count = batcher.take(results, Priority::Normal)) underWay -= count;
    if (onCpu) std::this_thread::yield();
  }
  return static_cast<double>(batcher.counts(Priority::Normal).collected) / secondsSince(start);
}

std::vector<BatchThroughput> measureBatches(Engine& engine, const ItemFunction& function,
                                            const ServiceOptions& options, bool onCpu) {
  std::vector<BatchThroughput> table;
  for (uint32_t size = 1; size <= std::min(options.largestBatch, options.capacity); size *= 2)
    table.push_back({size});
  // A disturbance only ever slows a measurement, and so does the first launch.
  for (int round = 0; round < 3; ++round) {
    for (auto& [size, best] : table)
      best = std::max(best, measureThroughput(engine, function, options, size, onCpu));
  }
  return table;
}

}  // namespace
}  // namespace service

using namespace service;

struct Service::State {
  Dispatch dispatch = Dispatch::PerBatch;
  std::unique_ptr<Engine> engine;
  std::vector<BatchThroughput> throughputs;
  std::optional<Batcher> batcher;
};

Service::Service(Session& session, const ItemFunction& function, const ServiceOptions& options)
    : state_(std::make_unique<State>()) {
  const DeviceInfo& device = Internals::of(session).protector->device().info();
  validate(function, options, device);
  ItemFunction complete = function;
  if (!complete.context) complete.context = session.createBuffer(1);
  Internals::of(session, *complete.context);
  std::tie(state_->dispatch, state_->engine) = makeEngine(session, complete, options);
  Engine& engine = *state_->engine;
  ServiceOptions fitted = options;
  fitted.reservedGroups = std::min(options.reservedGroups, engine.layout().groups - 1);
  if (options.fixedBatch) {
    state_->batcher.emplace(engine, function, fitted, Controller(*options.fixedBatch));
    // So that the first item need not wait for the launch.
    engine.tend(HostClock::now(), true);
    return;
  }
  state_->throughputs = measureBatches(engine, function, fitted, device.isCpu);
  // Faster changes of the rate are over before a batch could answer them.
  const double roundTrip = engine.layout().groups / state_->throughputs.front().itemsPerSecond;
  state_->batcher.emplace(engine, function, fitted, Controller(state_->throughputs, 2 * roundTrip));
}

Service::Service(Service&&) noexcept = default;
Service& Service::operator=(Service&&) noexcept = default;
Service::~Service() = default;

size_t Service::submit(std::span<const std::byte> items, Priority priority) {
  Batcher& batcher = *state_->batcher;
  wholeItems(items.size(), batcher.itemBytes(), "items");
  const size_t count = batcher.put(items, priority);
  batcher.advance(HostClock::now());
  return count;
}

size_t Service::collect(std::span<std::byte> results, Priority priority) {
  Batcher& batcher = *state_->batcher;
  wholeItems(results.size(), batcher.resultBytes(), "results");
  batcher.advance(HostClock::now());
  return batcher.take(results, priority);
}

void Service::flush() {
  state_->batcher->flush();
  state_->batcher->advance(HostClock::now());
}

void Service::stop() { state_->engine->stop(); }

ServiceStatus Service::status() const {
  const Batcher& batcher = *state_->batcher;
  return {
      state_->dispatch,          state_->engine->layout().groups,  state_->throughputs,
      batcher.batch(),           batcher.counts(Priority::Normal), batcher.counts(Priority::High),
      state_->engine->timeOuts()};
}

}  // namespace twofold
