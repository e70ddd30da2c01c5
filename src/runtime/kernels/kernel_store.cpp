#include "runtime/kernels/kernel_store.h"

#include "runtime/config/schemes.h"
#include "runtime/kernels/compiler_client.h"
#include "runtime/kernels/driver_questions.h"
#include "support/digest.h"
#include "support/state_lock.h"
#include "support/text.h"

namespace twofold {

KernelStore::KernelStore(const Options& options, Journal& journal, Injection injection)
    : journal_(&journal),
      cache_([&journal](const std::string& note) { journal.addNote(note); }),
      injection_(injection) {
  if (options.freeze && options.bundle.empty()) throw UsageError("freeze needs a bundle");
  if (options.bundle.empty()) return;
  if (mentions(options, Scheme::Automatic))
    throw UsageError("the scheme auto may choose anew in each run, so it cannot be frozen");
  bundle_.emplace(options.bundle, options.freeze);
}

CompileResult KernelStore::compile(const CompileRequest& request) {
  const Unlocked unlocked;
  const auto throughCache = [&] { return compileCached(request, cache_); };
  if (!bundle_) return throughCache();
  if (request.variant.injection == Injection::None) return bundle_->kernel(request, throughCache);
  // The checker's kernels come with the runtime, and are in no bundle.
  if (request.kernel.empty()) return throughCache();
  // A bundle holds no fault sites. So they are added to a kernel that is shown to be the bundle's.
  CompileRequest plain = request;
  plain.variant.injection = Injection::None;
  const auto compilePlain = [&] { return compileCached(plain, cache_); };
  CompileResult frozen = bundle_->kernel(plain, compilePlain);
  if (!frozen.questions.empty()) return frozen;
  if (compilePlain().code != frozen.code) {
    throw Unprotectable(ReasonCode::NotInBundle,
                        "this release's compiler does not give the bundle's code for it, so a "
                        "campaign would measure other code; use the release that froze it");
  }
  return throughCache();
}

CompileResult KernelStore::compileFor(Device& device, const CompileRequest& request) {
  const Unlocked unlocked;
  return compileAsDriverWould(device, cache_, request,
                              [this](const CompileRequest& answered) { return compile(answered); });
}

std::unique_ptr<DeviceProgram> KernelStore::build(Device& device, const std::string& code,
                                                  const std::vector<std::string>& options) const {
  device.beforeLoading();
  const Unlocked unlocked;
  const DeviceInfo& info = device.info();
  const std::string key = "binary-" + digest({info.name, info.driver, code, join(options, " ")});
  if (const auto binary = cache_.load(key)) {
    try {
      return device.load(*binary, options);
    } catch (const DriverError&) {
      journal_->addNote("the driver refused a cached binary, so it was built again");
    }
  }
  std::unique_ptr<DeviceProgram> program = device.build(code, options);
  if (const std::string binary = program->binary(); !binary.empty()) cache_.store(key, binary);
  return program;
}

}  // namespace twofold
