// A kernel whose source or PTX Twofold has, with the variants of it that launches have needed so
// far. Failures are remembered too, so that each is paid for once.
#pragma once

#include <functional>

#include "runtime/kernels/kernel_store.h"
#include "runtime/kernels/program_kernel.h"
#include "runtime/kernels/scheme_timings.h"

namespace twofold {

class RewrittenKernel : public ProgramKernel {
 public:
  /// Gives the kernel as the program built it.
  using Original = std::function<std::shared_ptr<DeviceKernel>()>;

  /// Whatever keeps `recorder` alive must keep the options, the device and the store alive too.
  RewrittenKernel(std::shared_ptr<const Recorder> recorder, const Options& options, Device& device,
                  KernelStore& store, std::shared_ptr<const ProgramSource> source,
                  std::string symbol, Original original);

  RewrittenKernel* rewritten() override { return this; }
  const ProgramSource& source() const { return *source_; }
  DeviceKernel& original();
  SchemeTimings& timingsFor(const Grid& grid);

  // These may wait for the compiler.
  /// Transforms it, but does not build it. Gives the reason if that fails.
  const std::optional<Reason>& prepare(const Variant& variant);
  /// What all variants have in common. If none is compiled yet, it compiles `likely`. Throws
  /// Unprotectable.
  const KernelManifest& manifest(const Variant& likely);
  /// Throws Unprotectable.
  const BuiltVariant& variant(const Variant& wanted, const Extent& groupSize);

  bool hasManifest() const { return manifest_ != nullptr; }

  /// Set if only its variants with a log compile.
  std::optional<Reason> whyItVaries;
  /// Set once a launch has shown that a log cannot serve it.
  std::optional<Reason> whyNotLogged;
  /// Two runs from the same inputs have differed, and a run with a log has passed.
  bool hasRaced = false;
  /// What its logs are multiplied by, after overflows.
  size_t logGrowth = 1;

 private:
  struct Compiled {
    CompileResult result;
    std::optional<Reason> refusal;
  };

  const CompileResult& compiled(const Variant& variant);
  Compiled compile(const Variant& variant);

  const Options* options_;
  Device* device_;
  KernelStore* store_;
  std::shared_ptr<const ProgramSource> source_;
  Original createOriginal_;
  std::shared_ptr<DeviceKernel> original_;
  /// By the width in bits of the number of work-items, and by group size.
  std::map<std::pair<size_t, size_t>, SchemeTimings> timings_;
  const KernelManifest* manifest_ = nullptr;
  // Two threads may compile the same variant at once. The first result stays.
  std::map<Variant, Compiled> compiled_;
  using Built = std::map<std::pair<Variant, Extent>, BuiltVariant>;
  Built built_;
  /// Most launches want what the one before them did.
  Built::iterator lastBuilt_ = built_.end();
};

/// Whether it is known that two runs of the kernel as it is would differ, or wait.
inline bool varies(ProgramKernel& kernel) {
  return kernel.rewritten() && kernel.rewritten()->whyItVaries;
}

}  // namespace twofold
