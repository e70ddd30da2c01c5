// One of the program's kernels on one device, as the record knows it. As such it is unchanged:
// Twofold has no code for it. A RewrittenKernel adds that.
#pragma once

#include <map>

#include "record/recorder.h"
#include "runtime/config/schemes.h"

namespace twofold {

class RewrittenKernel;

class ProgramKernel {
 public:
  /// `whyUnchanged` is the reason for launches that nothing else protects.
  ProgramKernel(std::shared_ptr<const Recorder> recorder, const Options& options,
                std::string symbol, Reason whyUnchanged = {});
  ProgramKernel(const ProgramKernel&) = delete;
  ProgramKernel& operator=(const ProgramKernel&) = delete;
  virtual ~ProgramKernel() = default;

  /// Null if it is unchanged.
  virtual RewrittenKernel* rewritten() { return nullptr; }
  const Reason& whyUnchanged() const { return whyUnchanged_; }

  /// As users know it.
  const std::string& name() const { return name_; }
  const std::string& symbol() const { return symbol_; }
  bool answersTo(const std::string& pattern) const { return kernelMatches(symbol_, pattern); }
  const Method& method() const { return method_; }
  /// The file that brought it into the process. Call before its first launch is counted.
  void setLibrary(std::string file) { library_ = std::move(file); }
  const std::string& library() const { return library_; }

  /// Counts the launches of all kernels of its name, from 1.
  uint64_t numberLaunch();
  /// Of the route that its code allows.
  Journal::Tally protectedTally(Scheme scheme);
  /// Of launches that ran twice as they are, whatever their code allows.
  Journal::Tally unchangedTally() const;
  Journal::Tally unprotectedTally(const Reason& reason);
  /// For a launch that a watch has counted and drawn. It is listed with the reason instead.
  void countAsSkipped(const Reason& reason);

 private:
  std::shared_ptr<const Recorder> recorder_;
  std::string symbol_;
  std::string name_;
  std::string library_;
  Method method_;
  Reason whyUnchanged_;
  std::atomic<uint64_t>* lastLaunchNumber_ = nullptr;
  std::map<Scheme, Journal::Tally> protectedTallies_;
  /// Most kernels keep to one reason, and the journal takes long to find its tally.
  std::optional<std::pair<std::string, Journal::Tally>> lastUnprotected_;
};

/// For a method whose scheme is Scheme::None.
inline Reason noSchemeReason(const Method& method) {
  return {method.byRule ? ReasonCode::LeftOutByRule : ReasonCode::SchemeNone, whyNoScheme(method)};
}

}  // namespace twofold
