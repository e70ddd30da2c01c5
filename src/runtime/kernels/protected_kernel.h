// One of the program's kernels, with the transformations of it that launches have needed so far.
// Failures are remembered too, so that each is paid for once.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "runtime/launch/scheme_timings.h"
#include "runtime/protector.h"

namespace twofold {

class ProtectedKernel {
 public:
  /// `original` gives the kernel as the program built it.
  ProtectedKernel(std::shared_ptr<Protector> protector, std::shared_ptr<const ProgramSource> source,
                  std::string symbol, std::function<std::shared_ptr<DeviceKernel>()> original);

  /// As users know it.
  const std::string& name() const { return name_; }
  bool answersTo(const std::string& pattern) const { return kernelMatches(symbol_, pattern); }
  const ProgramSource& source() const { return *source_; }
  const std::string& symbol() const { return symbol_; }
  const Method& method() const { return method_; }
  DeviceKernel& original();
  /// Of its protected launches.
  Journal::Tally tally(Scheme scheme);
  SchemeTimings& timingsFor(const Grid& grid);

  /// Transforms it, but does not build it.
  void prepare(const Variant& variant);

  // These throw Unprotectable.
  /// What all variants have in common. If none is compiled yet, it compiles `likely`.
  const KernelManifest& manifest(const Variant& likely);
  const BuiltVariant& variant(const Variant& wanted, const Extent& groupSize);

  /// What the driver would choose for a launch that gives no group size.
  Extent driversGroupSize(const Grid& grid);

 private:
  const CompileResult& compiled(const Variant& variant);
  CompileResult compile(const Variant& variant);

  std::shared_ptr<Protector> protector_;
  std::shared_ptr<const ProgramSource> source_;
  std::string symbol_;
  std::string name_;
  Method method_;
  std::function<std::shared_ptr<DeviceKernel>()> createOriginal_;
  std::shared_ptr<DeviceKernel> original_;
  std::map<Scheme, Journal::Tally> tallies_;
  /// By the width in bits of the number of work-items, and by group size.
  std::map<std::pair<size_t, size_t>, SchemeTimings> timings_;
  const KernelManifest* manifest_ = nullptr;
  std::map<Variant, CompileResult> compiled_;
  std::map<std::pair<Variant, Extent>, BuiltVariant> built_;
  std::map<Extent, Extent> driversGroupSizes_;
};

}  // namespace twofold
