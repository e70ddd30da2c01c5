// The engines whose kernels read items from the host's memory and write results there.
#include <cstring>

#include "api/session_state.h"
#include "realtime/service/engine.h"
#include "realtime/service/kernels.h"
#include "realtime/service/mailbox.h"

namespace twofold::service {
namespace {

constexpr const char* kWhyUnprotected =
    "a persistent kernel waits on the host, so it cannot run twice; Dispatch::PerBatch is "
    "protected";

// More groups that poll over PCIe slow each other down.
constexpr uint32_t kMostPollers = 32;
// These keep up with one thread's launches. With more, it launches when it should be collecting.
constexpr uint32_t kMostQueues = 8;
constexpr uint32_t kGpuGroupSize = 128;
constexpr uint64_t kToggle = uint64_t{1} << kOrderToggleBit;
constexpr uint64_t kStop = uint64_t{1} << kOrderStopBit;

bool talksToHost(const Session& session) {
  Device& device = Internals::of(session).protector->device();
  return (device.info().language == Language::Ptx ||
          device.info().target.architecture == Architecture::X86) &&
         device.allocateHostVisible(1);
}

/// How the two engines differ in their set-up.
struct Kind {
  const char* ending;
  Reason whyUnprotected;
  uint32_t mostGroups;
};

Layout layoutFor(const DeviceInfo& device, const ServiceOptions& options, const Kind& kind) {
  // A CPU's groups take whole cores, and the host needs some too.
  const uint32_t usual = std::min(device.units / 2, kind.mostGroups);
  return {options.groups.value_or(std::max(usual, options.reservedGroups + 1)),
          options.groupSize.value_or(device.isCpu ? 1 : kGpuGroupSize)};
}

class SharedEngine : public Engine {
 public:
  const Layout& layout() const override { return layout_; }

  bool isFree(uint32_t group) override {
    return boxWord(group, kMailDone).load(std::memory_order_acquire) == orders_[group];
  }

 protected:
  SharedEngine(Session& session, const ItemFunction& function, const ServiceOptions& options,
               const Kind& kind)
      : session_(&session),
        protector_(Internals::of(session).protector),
        layout_(layoutFor(device().info(), options, kind)),
        context_(*function.context),
        kernel_(session.createKernel(
            sharedProgram(function, device().info().language, layout_.groupSize),
            function.name + kind.ending, function.buildOptions)),
        checkEvery_(std::chrono::microseconds(options.silence) / 8) {
    orders_.resize(layout_.groups);
    const auto items = zeroed(kRings * options.capacity * function.itemBytes);
    const auto results = zeroed(kRings * options.capacity * function.resultBytes);
    const auto mail =
        zeroed((kMailBoxes + size_t{layout_.groups} * kMailBoxWords) * sizeof(uint64_t));
    layout_.items = items->hostBytes();
    layout_.results = results->hostBytes();
    mail_ = reinterpret_cast<uint64_t*>(mail->hostBytes());
    arguments_ = {items,
                  results,
                  Internals::of(session, context_).memory,
                  byValue(static_cast<uint32_t>(function.itemBytes)),
                  byValue(static_cast<uint32_t>(function.resultBytes)),
                  mail};
    protector_->dispatcher().admitUnprotected(function.name + kind.ending, kind.whyUnprotected);
    tally_ =
        protector_->recorder().unprotectedTally(function.name + kind.ending, kind.whyUnprotected);
  }

  Device& device() const { return protector_->device(); }
  DeviceKernel& kernel() const { return Internals::of(*session_, kernel_).kernel->original(); }
  std::atomic_ref<uint64_t> word(size_t offset) const { return std::atomic_ref(mail_[offset]); }
  std::atomic_ref<uint64_t> boxWord(size_t group, size_t offset) const {
    return word(kMailBoxes + group * kMailBoxWords + offset);
  }
  uint64_t lastOrder(uint32_t group) const { return orders_[group]; }
  uint64_t nextOrder(uint32_t group, Batch batch) {
    return orders_[group] = (~orders_[group] & kToggle) |
                            uint64_t{batch.count} << kOrderCountShift | batch.firstSlot;
  }

  /// Our queues are not ordered behind the session's, on which the context is written and checked.
  void awaitContext() const {
    const auto& state = Internals::of(*session_);
    state.stream->access(
        std::array{Touch{state.regionOf(context_, {0, context_.size()}), Access::Read}}, nullptr);
    state.stream->queue().finish();
  }

  /// `more` follow the arguments that both kernels take.
  void launch(Queue& queue, uint32_t groups, std::initializer_list<DeviceArgument> more) {
    arguments_.resize(kCommonArguments);
    arguments_.insert(arguments_.end(), more);
    const size_t size = layout_.groupSize;
    queue.launch(kernel(), arguments_,
                 {.global = {groups * size, 1, 1}, .local = Extent{size, 1, 1}});
    tally_.countLaunch();
  }

  bool isTimeToCheck(HostClock::time_point now) {
    if (now < nextCheck_) return false;
    nextCheck_ = now + checkEvery_;
    return true;
  }

  /// For destructors: no memory may be freed under a running kernel.
  void stopQuietly() {
    try {
      stop();
    } catch (const std::exception& error) {
      printMessage(formatted("the service's device failed: {}", error.what()));
    }
  }

 private:
  static constexpr size_t kCommonArguments = 6;

  std::shared_ptr<Memory> zeroed(size_t bytes) const {
    std::shared_ptr<Memory> memory = device().allocateHostVisible(bytes);
    std::memset(memory->hostBytes(), 0, bytes);
    return memory;
  }

  Session* session_;
  std::shared_ptr<Protector> protector_;
  Layout layout_;
  Buffer context_;
  Kernel kernel_;
  HostClock::duration checkEvery_;
  HostClock::time_point nextCheck_;
  uint64_t* mail_ = nullptr;
  std::vector<uint64_t> orders_;
  DeviceArguments arguments_;
  Journal::Tally tally_;
};

// All that it needs is loaded and allocated before the launch, and freed after its end: on CUDA
// those calls may wait for every running kernel.
class PersistentEngine final : public SharedEngine {
 public:
  PersistentEngine(Session& session, const ItemFunction& function, const ServiceOptions& options)
      : SharedEngine(
            session, function, options,
            {kPersistentEnding, {ReasonCode::UnsupportedLaunch, kWhyUnprotected}, kMostPollers}),
        queue_(device().createQueue()),
        patience_(static_cast<uint64_t>(std::chrono::microseconds(options.silence).count()) *
                  clockTicksPerMicrosecond(device().info())) {
    const size_t resident =
        device().info().units * kernel().groupsPerUnit(layout().groupSize, 0).value_or(1);
    if (layout().groups > resident) {
      throw UsageError(formatted("the device can run {} of {} work-items at once, not {}",
                                 counted(resident, "group", "groups"), layout().groupSize,
                                 layout().groups));
    }
    // A group counts as free only once it has answered, so no item waits for one that never starts.
    for (uint32_t group = 0; group < layout().groups; ++group) start(group, {});
  }
  ~PersistentEngine() override { stopQuietly(); }

  void start(uint32_t group, Batch batch) override {
    boxWord(group, kMailOrder).store(nextOrder(group, batch), std::memory_order_release);
  }

  void tend(HostClock::time_point now, bool hasWork) override {
    if (hasEnded_ && isTimeToCheck(now)) {
      word(kMailHeartbeat).store(++beats_, std::memory_order_relaxed);
      if (hasEnded_()) stop();
    }
    if (word(kMailTimedOut).load(std::memory_order_relaxed) != 0) stop();
    if (hasEnded_ || !hasWork) return;
    awaitContext();
    setStopBits(0);
    launch(*queue_, layout().groups, {byValue(patience_)});
    hasEnded_ = [] { return false; };  // If the next line throws, the kernel still needs stopping.
    hasEnded_ = queue_->watchEnd();
  }

  void stop() override {
    if (!std::exchange(hasEnded_, nullptr)) return;
    setStopBits(kStop);
    queue_->finish();
    timeOuts_ += word(kMailTimedOut).exchange(0);
  }

  uint64_t timeOuts() const override { return timeOuts_; }

 private:
  void setStopBits(uint64_t bit) {
    for (uint32_t group = 0; group < layout().groups; ++group)
      boxWord(group, kMailOrder).store(lastOrder(group) | bit, std::memory_order_release);
  }

  std::unique_ptr<Queue> queue_;
  uint64_t patience_;
  /// Set from the launch until the host has seen its end.
  std::function<bool()> hasEnded_;
  uint64_t beats_ = 0;
  uint64_t timeOuts_ = 0;
};

class LaunchingEngine final : public SharedEngine {
 public:
  LaunchingEngine(Session& session, const ItemFunction& function, const ServiceOptions& options)
      : SharedEngine(session, function, options,
                     {kBatchEnding,
                      noSchemeReason(methodFor(Internals::of(session).protector->run().options,
                                               function.name + kBatchEnding)),
                      kMostQueues}) {
    while (queues_.size() < layout().groups) queues_.push_back(device().createQueue());
  }
  ~LaunchingEngine() override { stopQuietly(); }

  void start(uint32_t group, Batch batch) override {
    if (!running_) awaitContext();
    running_ = true;
    launch(*queues_[group], 1, {byValue(group), byValue(nextOrder(group, batch))});
    // OpenCL may hold a command back until its queue is flushed, which this does.
    if (device().info().language == Language::OpenCl) queues_[group]->watchEnd();
  }

  // A launch that fails never answers.
  void tend(HostClock::time_point now, bool /*hasWork*/) override {
    if (!isTimeToCheck(now)) return;
    for (uint32_t group = 0; group < layout().groups; ++group) {
      if (!isFree(group) && queues_[group]->watchEnd()()) queues_[group]->finish();
    }
  }

  void stop() override {
    if (!std::exchange(running_, false)) return;
    for (const auto& queue : queues_) queue->finish();
  }

 private:
  std::vector<std::unique_ptr<Queue>> queues_;
  bool running_ = false;
};

}  // namespace

std::unique_ptr<Engine> makePersistentEngine(Session& session, const ItemFunction& function,
                                             const ServiceOptions& options) {
  if (!talksToHost(session)) return nullptr;
  return std::make_unique<PersistentEngine>(session, function, options);
}

std::unique_ptr<Engine> makeLaunchingEngine(Session& session, const ItemFunction& function,
                                            const ServiceOptions& options) {
  if (!talksToHost(session)) return nullptr;
  return std::make_unique<LaunchingEngine>(session, function, options);
}

}  // namespace twofold::service
