#include "runtime/unchanged/ledger.h"

#include "support/text.h"

namespace twofold::cuda {
namespace {

// Template arguments make names of a thousand characters.
std::string shortNameOf(const UnchangedKernel& kernel) {
  const std::string& name = kernel.code->name();
  return name.substr(0, name.find('<'));
}

}  // namespace

Journal::Tally Ledger::count(const std::shared_ptr<UnchangedKernel>& kernel) {
  if (!kernel->tally) kernel->tally = kernel->code->unchangedTally();
  kernel->tally->countLaunch();
  if (uncredited_.empty()) oldestUncredited_ = HostClock::now();
  if (kernel->uncompared++ == 0) uncredited_.push_back(kernel);
  if (!firstSinceAgreement_) firstSinceAgreement_ = kernel;
  hasSeveralKernels_ |= kernel != firstSinceAgreement_;
  ++last_.number;
  if (last_.kernel != kernel) last_.kernel = kernel;
  return *kernel->tally;
}

void Ledger::credit() {
  if (uncredited_.empty()) return;
  const std::vector<uint32_t> masks = halves_->unitMasks();
  const auto latency = HostClock::now() - oldestUncredited_;
  for (const std::shared_ptr<UnchangedKernel>& kernel : uncredited_) {
    const uint64_t launches = std::exchange(kernel->uncompared, 0);
    if (kernel->tally) kernel->tally->countVerdict(masks, {}, latency, launches);
  }
  uncredited_.clear();
  hasCredit_ = true;
}

void Ledger::noteAgreement() {
  credit();
  launchesAtAgreement_ = last_.number;
  firstSinceAgreement_ = nullptr;
  hasSeveralKernels_ = hasTransfers_ = hasCredit_ = false;
  lastBeforeDifference_.reset();
}

void Ledger::noteLastingDifference() {
  credit();
  if (!lastBeforeDifference_) lastBeforeDifference_ = last_;
}

void Ledger::writeOff(const Reason& reason, const UnchangedKernel* only) {
  std::erase_if(uncredited_, [&](const std::shared_ptr<UnchangedKernel>& kernel) {
    if (only && kernel.get() != only) return false;
    Journal::Tally listed = kernel->code->unprotectedTally(reason);
    if (kernel->tally) kernel->tally->moveLaunches(std::exchange(kernel->uncompared, 0), listed);
    return true;
  });
}

Fault Ledger::describe(const Findings& found, const char* place) const {
  Fault fault{.kernel = "(unchanged kernels)", .launch = last_.number, .units = halves_->units()};
  std::string between = "only copies and fills came since the replicas last agreed";
  if (firstSinceAgreement_) {
    between = formatted("it arose from launch {} ({}) to launch {} ({}) of the unchanged kernels",
                        launchesAtAgreement_ + 1, shortNameOf(*firstSinceAgreement_), last_.number,
                        shortNameOf(*last_.kernel));
    if (!hasSeveralKernels_) fault.kernel = last_.kernel->code->name();
    fault.secondsToVerdict = uncredited_.empty() ? 0 : secondsSince(oldestUncredited_);
  }
  if (lastBeforeDifference_) {
    between += formatted(", and memory has differed since launch {} at the latest",
                         lastBeforeDifference_->number);
  }
  fault.description = formatted("mismatch in {} of {}, the first at {:#x}: {}",
                                counted(found.differingWords, "word", "words"), place,
                                found.differences.offset, between);
  return fault;
}

}  // namespace twofold::cuda
