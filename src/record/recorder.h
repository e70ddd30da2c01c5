// Where the runtime reports what happens on one device: the journal, the event log and the
// program's own callback. Safe for several threads.
#pragma once

#include <functional>

#include "record/event_log.h"
#include "record/fault.h"
#include "record/journal.h"

namespace twofold {

class Recorder {
 public:
  /// Gets a fault when it is found, and again, as resolved, when all that can be done about it is.
  using FaultSink = std::function<void(const FaultRecord& fault, bool resolved)>;

  /// Unprotected launches are listed under `scheme`. Under a watch, the want of a scheme is listed
  /// as ReasonCode::NotSampled.
  Recorder(Journal& journal, const DeviceInfo& device, std::string scheme, FaultSink faults,
           bool isWatch = false)
      : journal_(&journal),
        device_(&device),
        scheme_(std::move(scheme)),
        faults_(std::move(faults)),
        isWatch_(isWatch) {}

  void note(const std::string& text) const { journal_->addNote(text); }
  /// For work that went unchecked, and that no kernel's tally shows.
  void noteGap(const std::string& text) const { journal_->addGap(text); }
  std::atomic<uint64_t>& lastLaunchNumber(const std::string& kernel) const {
    return journal_->lastLaunchNumber(kernel);
  }
  Journal::Tally protectedTally(const std::string& kernel, const std::string& scheme, Route route,
                                const std::string& library) const {
    return journal_->tally(kernel, scheme, *device_, std::nullopt, route, library);
  }
  Journal::Tally unprotectedTally(const std::string& kernel, const Reason& reason,
                                  const std::string& library = "") const {
    const bool isNotSampled = isWatch_ && reason.code == ReasonCode::SchemeNone;
    return journal_->tally(kernel, scheme_, *device_, isNotSampled ? notSampledReason() : reason,
                           Route::Rewritten, library);
  }

  void faultPlanted() const { journal_->addPlantedFault(); }
  void faultDetected(const Fault& fault) const { faults_(toRecord(fault, *device_), false); }
  void faultResolved(const Fault& fault) const { faults_(toRecord(fault, *device_), true); }

 private:
  Journal* journal_;
  const DeviceInfo* device_;
  std::string scheme_;
  FaultSink faults_;
  bool isWatch_;
};

}  // namespace twofold
