// Launches the kernels of one of Twofold's own programs so that they stay off quarantined units.
// That takes another form of each, which is compiled only once a unit is quarantined.
#pragma once

#include "runtime/kernels/kernel_store.h"

namespace twofold {

class OwnKernels {
 public:
  /// `source` is in the device's language.
  OwnKernels(Device& device, KernelStore& store, std::string source)
      : device_(&device), store_(&store), source_(std::move(source)) {}

  /// Puts the other forms into a bundle that is being frozen. May wait.
  void freeze() const;
  /// Builds them, unless that was tried. Gives the reason if it fails. May wait.
  std::optional<std::string> avoidQuarantine();

  /// `control` has the side table, and only this queue uses it. False, and nothing is enqueued,
  /// unless avoidQuarantine has succeeded.
  bool launch(Queue& queue, const std::string& name, DeviceArguments& arguments, const Grid& grid,
              const std::shared_ptr<Memory>& control) const;

 private:
  CompileResult compile() const;

  Device* device_;
  KernelStore* store_;
  std::string source_;
  bool wasTried_ = false;
  std::map<std::string, BuiltVariant> kernels_;
};

}  // namespace twofold
