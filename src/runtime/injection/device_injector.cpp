#include "runtime/injection/device_injector.h"

#include "runtime/injection/flip_injector.h"
#include "runtime/launch/stream.h"
#include "support/text.h"

namespace twofold {
namespace {

ByteRange extentOf(const DeviceArgument& argument) {
  if (const auto* local = std::get_if<LocalBytes>(&argument)) return {0, local->size};
  const auto* memory = std::get_if<std::shared_ptr<Memory>>(&argument);
  return memory && *memory ? (*memory)->extent() : ByteRange{};
}

}  // namespace

void DeviceInjector::admit(const ProgramKernel& kernel) {
  if (kernel.method().scheme == Scheme::Automatic)
    injector_->refuse("a campaign must be repeatable, so it cannot take the scheme auto");
}

void DeviceInjector::admitUnprotected(const std::string& kernel, const Reason& reason) {
  if (reason.code == ReasonCode::NotInBundle)
    injector_->refuse("cannot measure kernel " + kernel + ": " + reason.text);
  injector_->beforeUncontainedLaunch(kernel, reason.text, device_->info().isCpu);
}

void DeviceInjector::onCheckerRefused(const std::string& why) {
  injector_->refuse("cannot inject into the checker: " + why);
}

void DeviceInjector::writeBlock(Queue& queue) {
  queue.write(*blockMemory_, 0, std::as_bytes(std::span(&block_, 1)));
}

void DeviceInjector::loadOrder() {
  if (loadedRun_ == injector_->runNumber()) return;
  loadedRun_ = injector_->runNumber();
  const std::optional<PlannedFault>& fault = injector_->order().fault;
  block_ = fault ? fault->block : InjectionBlock{};
  fired_ = false;
  target_.reset();
  // On a queue of its own: the program's may be waiting for the program.
  if (!blockMemory_) blockMemory_ = device_->allocate(sizeof block_, {});
  if (!ownQueue_) ownQueue_ = device_->createQueue();
  writeBlock(*ownQueue_);
}

bool DeviceInjector::isTarget(const LaunchName& launch) const {
  const std::optional<PlannedFault>& fault = injector_->order().fault;
  return fault && fault->model != FaultModel::Permanent && !isFlip(*fault) &&
         fault->launch == launch.number && fault->process == injector_->process() &&
         fault->kernel == launch.kernel;
}

bool DeviceInjector::isolates(const LaunchPlan& plan) const {
  return injector_->surveying() || isTarget({plan.kernel->name(), plan.number});
}

bool DeviceInjector::isArmed(const Command& command) const {
  const std::optional<PlannedFault>& fault = injector_->order().fault;
  if (fault && fault->model == FaultModel::Permanent) return !isFlip(*fault);
  if (fired_ || !isTarget(command.launch)) return false;
  if (fault->model == FaultModel::Memory)
    return fault->moment == Moment::During && command.role == Role::Replicas && target_;
  return fault->model == FaultModel::CommonCause ||
         (command.role == fault->role && command.argument == fault->argument);
}

// Null if this run's launch is not like the surveyed one.
std::shared_ptr<Memory> DeviceInjector::targetOf(const LaunchPlan& plan) const {
  const PlannedFault& fault = *injector_->order().fault;
  if (fault.argument >= plan.arguments.size()) return nullptr;
  const PlannedArgument& argument = plan.arguments[fault.argument];
  if (!argument.region || argument.region.range.size / sizeof(uint32_t) <= block_.word ||
      (fault.inMirror && !argument.mirrored)) {
    return nullptr;
  }
  const DeviceArgument target = fault.inMirror ? argument.mirror : argument.regionMemory();
  return std::get<std::shared_ptr<Memory>>(target);
}

void DeviceInjector::flipFromHost(Queue& queue, Moment moment) {
  if (!target_ || injector_->order().fault->moment != moment) return;
  std::vector<uint32_t> word = readWords(queue, *target_, block_.word, 1);
  word[0] ^= static_cast<uint32_t>(block_.corruptions[kWordCorruption].flip);
  writeWords(queue, *target_, block_.word, word);
  fired_ = true;
  injector_->noteFired("", std::nullopt);
}

void DeviceInjector::beforeLaunch(Stream& stream, const LaunchPlan& plan) {
  if (stream.mode() == Stream::Mode::Isolated || !isolates(plan)) return;
  Queue& queue = stream.queue();
  loadOrder();
  if (injector_->surveying()) {
    block_.status = {};
    writeBlock(queue);
  } else if (injector_->order().model == FaultModel::Memory) {
    target_ = targetOf(plan);
    flipFromHost(queue, Moment::Before);
  }
}

void DeviceInjector::afterVerdict(Stream& stream, const LaunchPlan& plan) {
  if (!isolates(plan)) return;
  if (injector_->surveying()) return surveyLaunch(plan);
  flipFromHost(stream.queue(), Moment::After);
  target_.reset();
}

uint32_t DeviceInjector::strands() const {
  const size_t groups = volume(command_.grid.global) / volume(*command_.grid.local);
  return static_cast<uint32_t>(2 * std::max(groups, size_t{2} * command_.chunks));
}

bool DeviceInjector::surveysCommand() const {
  return injector_->surveying() && command_.launch.number != 0;
}

void DeviceInjector::begin(Queue& queue, const Command& command) {
  loadOrder();
  command_ = command;
  armed_ = isArmed(command);
  if (surveysCommand() && injector_->order().model == FaultModel::Transient) prepareTable(queue);
}

void DeviceInjector::extend(const KernelManifest& manifest, DeviceArguments& arguments,
                            uint32_t replica, std::span<const DeviceArgument> inReach) {
  if (inReach.size() > kRangesInReach) {
    throw Unprotectable(ReasonCode::UnsupportedMemory,
                        formatted("it follows pointers among more than {} allocations, which the "
                                  "injector's range check cannot hold",
                                  kRangesInReach / 2));
  }
  if (armed_ && injector_->order().model == FaultModel::Transient) {
    sites_ = manifest.sites;
    siteLines_ = manifest.siteLines;
  }
  const size_t own = arguments.size();
  const auto range = [&](size_t index) {
    if (index < own) return extentOf(arguments[index]);
    return index - own < inReach.size() ? extentOf(inReach[index - own]) : ByteRange{};
  };
  const uint32_t mode = (armed_ ? kArmed : 0) | (replica != 0 ? kShadowGrid : 0) |
                        (surveysCommand() ? kSurveying : 0);
  for (const auto& [kind, index] : manifest.extraParameters) {
    switch (kind) {
      case Parameter::InjectionBlock: arguments.emplace_back(blockMemory_); break;
      case Parameter::InjectionTable: arguments.emplace_back(target_ ? target_ : table_); break;
      case Parameter::InjectionMode: arguments.push_back(byValue(mode)); break;
      case Parameter::InjectionStrands:
        arguments.push_back(byValue(2 * command_.chunks + 1));
        break;
      case Parameter::RangeBase: arguments.push_back(byValue(uint64_t{range(index).offset})); break;
      case Parameter::RangeBytes: arguments.push_back(byValue(uint64_t{range(index).size})); break;
      default: break;
    }
  }
}

void DeviceInjector::end(Queue& queue) {
  if (surveysCommand() && injector_->order().model == FaultModel::Transient) surveyCommand(queue);
}

void DeviceInjector::beforeResults(Queue& queue) {
  loadOrder();
  InjectionStatus& status = block_.status;
  queue.read(*blockMemory_, 0, std::as_writable_bytes(std::span(&status, 1)));
  if (status.fired != 0 && !std::exchange(fired_, true)) {
    const bool hasSite = status.fired <= sites_.size();
    const bool knowsUnit = hasSite && device_->info().hasUnitIds();
    injector_->noteFired(hasSite ? nameOf(sites_[status.fired - 1]) : "",
                         knowsUnit ? std::optional(status.firedUnit) : std::nullopt,
                         status.fired <= siteLines_.size() ? siteLines_[status.fired - 1] : "");
  }
  if (status.stop != 0) injector_->noteStop(static_cast<Stop>(status.stop));
}

}  // namespace twofold
