#include "api/session_state.h"
#include "realtime/service/engine.h"
#include "realtime/service/kernels.h"
#include "support/arithmetic.h"

namespace twofold::service {
namespace {

constexpr uint32_t kGroupSize = 64;

size_t mostItems(const ServiceOptions& options) {
  return std::min(options.fixedBatch.value_or(options.largestBatch), options.capacity);
}

class SessionEngine : public Engine {
 public:
  SessionEngine(Session& session, const ItemFunction& function, const ServiceOptions& options)
      : session_(&session),
        itemBytes_(function.itemBytes),
        resultBytes_(function.resultBytes),
        kernel_(session.createKernel(
            sessionProgram(function, Internals::of(session).protector->device().info().language),
            function.name + kBatchEnding, function.buildOptions)),
        context_(*function.context),
        batchItems_(session.createBuffer(mostItems(options) * itemBytes_)),
        batchResults_(session.createBuffer(mostItems(options) * resultBytes_)),
        items_(kRings * options.capacity * itemBytes_),
        results_(kRings * options.capacity * resultBytes_),
        layout_{1, options.groupSize.value_or(kGroupSize), items_.data(), results_.data()} {}

  const Layout& layout() const override { return layout_; }

  void start(uint32_t /*group*/, Batch batch) override {
    session_->write(batchItems_, partOf(items_, itemBytes_, batch));
    const size_t size = layout_.groupSize;
    session_->launch(kernel_, {{divideRoundingUp<size_t>(batch.count, size) * size}, {size}},
                     {batchItems_, batchResults_, context_, static_cast<uint32_t>(itemBytes_),
                      static_cast<uint32_t>(resultBytes_), batch.count});
    hasEnded_ = Internals::of(*session_).stream->queue().watchEnd();
    batch_ = batch;
    started_ = HostClock::now();
  }

  // Only a read notices that a launch has missed the session's deadline.
  bool isFree(uint32_t /*group*/) override {
    const auto& deadline = Internals::of(*session_).protector->run().options.deadline;
    if (batch_ && (hasEnded_() || (deadline && HostClock::now() - started_ > *deadline))) stop();
    return !batch_;
  }

  void stop() override {
    if (batch_) session_->read(batchResults_, partOf(results_, resultBytes_, *batch_));
    batch_.reset();
  }

 private:
  static std::span<std::byte> partOf(std::span<std::byte> slots, size_t bytes, Batch batch) {
    return slots.subspan(batch.firstSlot * bytes, batch.count * bytes);
  }

  Session* session_;
  size_t itemBytes_;
  size_t resultBytes_;
  Kernel kernel_;
  Buffer context_;
  Buffer batchItems_;
  Buffer batchResults_;
  std::vector<std::byte> items_;
  std::vector<std::byte> results_;
  Layout layout_;
  std::optional<Batch> batch_;
  HostClock::time_point started_;
  std::function<bool()> hasEnded_;
};

}  // namespace

std::unique_ptr<Engine> makeSessionEngine(Session& session, const ItemFunction& function,
                                          const ServiceOptions& options) {
  return std::make_unique<SessionEngine>(session, function, options);
}

}  // namespace twofold::service
