// The part of Stream that follows Options::guardAll. Each launch then has its verdict before the
// next begins, so no check meets a launch that is halted or replayed.
#include "runtime/launch/stream.h"
#include "support/text.h"

namespace twofold {

void Stream::raiseIf(const std::optional<std::string>& damage) {
  if (!damage) return;
  FaultRecord fault{.kind = "guard", .description = *damage};
  protector_->reportDetected(fault);
  if (protector_->run().options.onMismatch != Policy::Continue) {
    fault.resolution = "not recovered: there is no copy of it that is known to be right";
    stop(fault);
  }
  fault.resolution = "the program went on with it";
  protector_->reportResolved(fault);
}

void Stream::verifyWhatWasRead() {
  AutoGuard* guard = protector_->guard();
  if (!guard) return;
  while (const std::optional<std::string> damage = guard->verifyWhatWasRead(*queue_))
    raiseIf(damage);
}

void Stream::verifyGuarded(const Region& region, Access access) {
  AutoGuard* guard = protector_->guard();
  if (!guard || !failure_.empty()) return;
  if (access == Access::Read) verifyWhatWasRead();
  raiseIf(guard->verify(*queue_, region));
}

void Stream::guardAfterWrite(const Region& region) {
  AutoGuard* guard = protector_->guard();
  if (!guard) return;
  for (const Allocation::User& user : region.allocation->users()) {
    if (const std::shared_ptr<Stream> writer = user.stream.lock(); writer && user.mayHaveWritten)
      queue_->waitFor(*writer->queue_);
  }
  guard->baseline(*queue_, region);
}

void Stream::guardInputs(const LaunchPlan& plan) {
  if (!protector_->guard()) return;
  if (plan.arrangement == Arrangement::Single)
    protector_->run().journal->addNote(
        "under the scheme none buffers were guarded, but no computation was checked");
  const std::vector<ArgumentInfo>& infos = plan.kernel->manifest({}).arguments;
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    const Region& region = plan.arguments[index].region;
    if (!region) continue;
    if (mode_ == Mode::Shared) guardAfterWrite(region);
    if (index >= infos.size()) continue;
    region.allocation->baselines.lastUse = formatted(
        "{} of kernel {}, launch {}", infos[index].name, plan.kernel->name(), plan.number);
  }
}

// Which part a kernel writes is not known, so the next baselines could hide damage to the rest.
void Stream::releaseOutputs(const LaunchPlan& plan) {
  if (!protector_->guard()) return;
  if (mode_ == Mode::Isolated)
    protector_->run().journal->addNote("launches are not guarded while a user event is open");
  for (const PlannedArgument& argument : plan.arguments) {
    if (!argument.written) continue;
    if (mode_ == Mode::Shared) verifyGuarded(argument.region, Access::Write);
    AutoGuard::forget(argument.region);
    argument.region.allocation->userFor(shared_from_this()).mayHaveWritten = true;
  }
}

void Stream::guardOutputs(const LaunchPlan& plan) {
  for (const PlannedArgument& argument : plan.arguments) {
    if (argument.written) {
      guardAfterWrite(argument.region);
    } else if (argument.region && protector_->guard()) {
      protector_->guard()->noteRead(argument.region);
    }
  }
}

}  // namespace twofold
