// One of the program's kernels, with the transformations of it that launches have needed so far.
// Failures are remembered too, so that each is paid for once.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "runtime/protector.h"

namespace twofold {

class ProtectedKernel {
 public:
  /// `original` gives the kernel as the program built it.
  ProtectedKernel(std::shared_ptr<Protector> protector, std::shared_ptr<const ProgramSource> source,
                  std::string symbol, std::function<std::shared_ptr<DeviceKernel>()> original);

  /// As users know it.
  const std::string& name() const { return name_; }
  /// Also to its symbol, and to its name without namespaces and template arguments.
  bool answersTo(const std::string& name) const;
  DeviceKernel& original();
  Journal::Tally tally();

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
  std::function<std::shared_ptr<DeviceKernel>()> createOriginal_;
  std::shared_ptr<DeviceKernel> original_;
  std::optional<Journal::Tally> tally_;
  const KernelManifest* manifest_ = nullptr;
  std::map<Variant, CompileResult> compiled_;
  std::map<std::pair<Variant, Extent>, BuiltVariant> built_;
  std::map<Extent, Extent> driversGroupSizes_;
};

}  // namespace twofold
