// Why a launch is not protected. Code decides by the reason's code and never by its text, which is
// for people and may change in any release.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include <twofold/error.h>

namespace twofold {

/// Records hold these by name, so a name never changes its meaning.
enum class ReasonCode : uint8_t {
  SchemeNone,
  LeftOutByRule,
  NoSource,
  ClosedLibrary,
  NotRewritable,
  CompilerFailed,
  NotInBundle,
  SchemeUnfit,
  InvalidLaunch,
  EmptyGrid,
  UnsupportedLaunch,
  UnsupportedMemory,
  NoMemory,
  NoPlacement,
  SharedUnit,
  Graph,
  Capturing,
  HeldByHost,
  UnseenWork,
  Cancelled,
  DriverFailed,
  NoVerdict,
  Nondeterministic,
  Collective,
  SharedState,
  NotSampled,
  OutsideRegion,
};

// In the order of the enumeration.
inline constexpr std::array kReasonCodes{
    "scheme_none",    "left_out_by_rule", "no_source",          "closed_library",
    "not_rewritable", "compiler_failed",  "not_in_bundle",      "scheme_unfit",
    "invalid_launch", "empty_grid",       "unsupported_launch", "unsupported_memory",
    "no_memory",      "no_placement",     "shared_unit",        "graph",
    "capturing",      "held_by_host",     "unseen_work",        "cancelled",
    "driver_failed",  "no_verdict",       "nondeterministic",   "collective",
    "shared_state",   "not_sampled",      "outside_region"};

inline const char* nameOf(ReasonCode code) { return kReasonCodes.at(static_cast<size_t>(code)); }

struct Reason {
  ReasonCode code = ReasonCode::NotRewritable;
  /// A clause that a user can act on, such as "its grid is empty".
  std::string text;
  /// Two correct runs of the kernel may differ, or it may wait for other work.
  bool isUnrepeatable = false;
};

/// Under `twofold watch`, of every launch but those that were drawn and could not be sampled.
inline Reason notSampledReason() {
  return {ReasonCode::NotSampled, "'twofold watch' compares only a sample of the launches"};
}

/// Ends the planning of a launch, before anything that the program can see has happened. The
/// dispatcher turns it into a returned Reason.
class Unprotectable : public Error {
 public:
  Unprotectable(ReasonCode code, const std::string& text) : Error(text), code_(code) {}
  explicit Unprotectable(const Reason& reason)
      : Error(reason.text), code_(reason.code), isUnrepeatable_(reason.isUnrepeatable) {}

  ReasonCode code() const { return code_; }
  Reason reason() const { return {code_, what(), isUnrepeatable_}; }

 private:
  ReasonCode code_;
  bool isUnrepeatable_ = false;
};

}  // namespace twofold
