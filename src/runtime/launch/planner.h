// Makes the plans for the launches on one device. Everything that differs between the schemes is
// decided here. Its calls may wait for the compiler or for a probe, and throw Unprotectable.
#pragma once

#include "runtime/launch/launch_plan.h"
#include "runtime/memory/mirrors.h"
#include "runtime/units/units.h"

namespace twofold {

class Planner {
 public:
  Planner(Device& device, KernelStore& store, Units& units, const Mirrors& mirrors,
          const Options& options, const FaultToPlant& fault)
      : device_(&device),
        store_(&store),
        units_(&units),
        mirrors_(&mirrors),
        options_(&options),
        fault_(&fault) {}

  /// Whether a launch under the scheme none needs a plan too, for faults to take or buffers to
  /// guard.
  bool plansEveryLaunch() const {
    return fault_->spec || store_->injection() != Injection::None || options_->guardAll;
  }
  /// Why no launch of the kernel gets a plan, if that is so. Otherwise it has a manifest.
  std::optional<Reason> refusalOf(ProgramKernel& kernel);

  /// Leaves mirrors, refreshes and witnesses to the stream, since other launches change them.
  LaunchPlan plan(const std::shared_ptr<ProgramKernel>& kernel,
                  std::vector<LaunchArgument> arguments, const Grid& grid, Scheme scheme,
                  uint64_t number);
  /// For unchanged work on partitions. It may read all of its arguments, and write those that say
  /// so.
  static LaunchPlan plan(const std::shared_ptr<ProgramKernel>& kernel,
                         std::vector<PlannedArgument> arguments,
                         std::shared_ptr<const UnchangedWork> work);

  /// What the driver would choose for a grid that comes without a group size.
  Extent driversGroupSize(const Grid& grid);

 private:
  class Draft;

  Variant pairedVariant(Method method, Scheme scheme, size_t groupSize) const;
  Variant likelyVariant(const RewrittenKernel& kernel, Scheme scheme);
  void freezeSelfPlacedForms(RewrittenKernel& kernel, Scheme scheme, const Variant& shape) const;
  const KernelManifest& manifestUnder(RewrittenKernel& kernel, Scheme scheme);
  std::optional<Reason> refusalUnder(RewrittenKernel& kernel, Scheme scheme);
  bool canLog(Scheme scheme) const;
  Scheme firstSchemeOf(const ProgramKernel& kernel) const;

  Device* device_;
  KernelStore* store_;
  Units* units_;
  const Mirrors* mirrors_;
  const Options* options_;
  const FaultToPlant* fault_;
  std::map<Extent, Extent> driversGroupSizes_;
};

bool writesImages(const KernelManifest& kernel);

/// Empty if running the unchanged kernel twice protects it.
std::string whyNotTwice(const KernelManifest& kernel);

}  // namespace twofold
