#include "runtime/sampling/opencl/admission.h"

#include <algorithm>

#include "runtime/sampling/opencl/replayer.h"

namespace twofold::opencl {

// The compiler itself refuses kernels that wait for their own groups, that depend on the order of
// atomics, or that reach memory beside their arguments.
const KernelManifest& admitToSampling(ProgramKernel& kernel, const DeviceInfo& device) {
  constexpr Variant kPlain{
      .wrapping = Wrapping::Grid, .instrument = Instrument::None, .bare = true};
  RewrittenKernel* code = kernel.rewritten();
  if (!code) throw Unprotectable(kernel.whyUnchanged());
  const bool isPlaced =
      Replayer::whyUnitsAreUnknown(device).empty() && !code->prepare(Replayer::kSelfPlaced);
  const KernelManifest& manifest = code->manifest(isPlaced ? Replayer::kSelfPlaced : kPlain);
  if (manifest.prints) throw Unprotectable(ReasonCode::SharedState, "it would print twice");
  if (std::ranges::any_of(manifest.arguments, &ArgumentInfo::orderDependent)) {
    throw Unprotectable(ReasonCode::Nondeterministic,
                        "what its atomics leave depends on their order");
  }
  return manifest;
}

bool mayPoll(const RewrittenKernel& kernel) {
  const auto mentionsVolatile = [](const std::string& text) {
    return text.find("volatile") != std::string::npos;
  };
  const auto polls = [&](const ProgramSource& source) {
    return mentionsVolatile(source.text) || std::ranges::any_of(source.options, mentionsVolatile) ||
           std::ranges::any_of(source.includes,
                               [&](const auto& file) { return mentionsVolatile(file.second); });
  };
  return polls(kernel.source()) || std::ranges::any_of(kernel.source().linked, polls);
}

}  // namespace twofold::opencl
