// Where rewritten kernels come from: the bundle if there is one, and otherwise the compiler,
// through the cache. One serves all devices of a process, and is safe for several threads.
#pragma once

#include <twofold/options.h>

#include "device/device.h"
#include "record/journal.h"
#include "runtime/kernels/bundle.h"
#include "runtime/kernels/cache.h"

namespace twofold {

/// A kernel as the driver has built it, with what the compiler says of it.
struct BuiltVariant {
  KernelManifest manifest;
  std::shared_ptr<DeviceKernel> code;
};

class KernelStore {
 public:
  /// Every kernel gets the fault sites of `injection`, which is None outside a campaign.
  KernelStore(const Options& options, Journal& journal, Injection injection);

  // These may wait.
  CompileResult compile(const CompileRequest& request);
  /// Reads the source as the device's driver does.
  CompileResult compileFor(Device& device, const CompileRequest& request);
  /// Through the cache of the driver's binaries.
  std::unique_ptr<DeviceProgram> build(Device& device, const std::string& code,
                                       const std::vector<std::string>& options = {}) const;

  const Cache& cache() const { return cache_; }
  /// Null without one.
  Bundle* bundle() { return bundle_ ? &*bundle_ : nullptr; }
  Injection injection() const { return injection_; }

 private:
  Journal* journal_;
  Cache cache_;
  std::optional<Bundle> bundle_;
  Injection injection_;
};

}  // namespace twofold
