#include "runtime/kernels/protected_kernel.h"

#include <bit>

#include "runtime/kernels/compiler_client.h"
#include "runtime/kernels/driver_questions.h"
#include "runtime/units/probes.h"
#include "support/digest.h"
#include "support/symbols.h"
#include "support/text.h"

namespace twofold {
namespace {

// The transformed kernel needs more registers. Up to this size a group fits whatever it needs;
// past it, the driver must be told the size, so that it leaves room.
constexpr size_t kAlwaysFittingGroup = 256;

std::string withGroupSize(std::string code, Language language, const Extent& size) {
  const std::string extents = formatted("{}, {}, {}", size[0], size[1], size[2]);
  if (language == Language::OpenCl) {
    return formatted("#define TWOFOLD_GROUP_SIZE __attribute__((reqd_work_group_size({})))\n{}",
                     extents, code);
  }
  const size_t marker = code.find(kPtxGroupSizeMarker);
  if (marker == std::string::npos) return code;
  return code.replace(marker, kPtxGroupSizeMarker.size(), ".maxntid " + extents);
}

}  // namespace

ProtectedKernel::ProtectedKernel(std::shared_ptr<Protector> protector,
                                 std::shared_ptr<const ProgramSource> source, std::string symbol,
                                 std::function<std::shared_ptr<DeviceKernel>()> original)
    : protector_(std::move(protector)),
      source_(std::move(source)),
      symbol_(std::move(symbol)),
      name_(readableName(symbol_)),
      method_(methodFor(protector_->run().options, symbol_)),
      createOriginal_(std::move(original)) {}

DeviceKernel& ProtectedKernel::original() {
  if (!original_) original_ = createOriginal_();
  return *original_;
}

Journal::Tally ProtectedKernel::tally(Scheme scheme) {
  if (const auto found = tallies_.find(scheme); found != tallies_.end()) return found->second;
  return tallies_[scheme] = protector_->run().journal->tally(
             name_, nameOf(scheme), protector_->device().info(), std::nullopt);
}

SchemeTimings& ProtectedKernel::timingsFor(const Grid& grid) {
  const std::pair<size_t, size_t> size(std::bit_width(volume(grid.global)),
                                       volume(grid.local.value_or(Extent{})));
  if (const auto found = timings_.find(size); found != timings_.end()) return found->second;
  const DeviceInfo& device = protector_->device().info();
  const RunState& run = protector_->run();
  const std::string choices =
      formatted("{} {} {} {} {}", size.first, size.second, nameOf(method_.hash), method_.fpEvery,
                nameOf(run.options.placement));
  const std::string key = digest({device.name, device.driver, encode(*source_), symbol_, choices});
  return timings_.try_emplace(size, run.cache, key, run.options.coverage).first->second;
}

CompileResult ProtectedKernel::compile(const Variant& variant) {
  try {
    CompileRequest request{*source_, protector_->device().info().target, variant, symbol_};
    if (const auto& injector = protector_->run().injector)
      request.variant.injection = injector->variant();
    RunState& run = protector_->run();
    CompileResult result =
        compileAsDriverWould(protector_->device(), run.cache, request,
                             [&](const CompileRequest& answered) { return run.compile(answered); });
    if (!result.error.empty()) {
      result.error = "Twofold's front end rejects its source: " + firstError(result.error);
    } else if (result.kernels.empty()) {
      result.error = "Twofold's front end does not find it in its source";
    } else {
      const KernelManifest& kernel = result.kernels.front();
      const bool located = !kernel.refusal.empty() && !kernel.location.empty();
      result.error = kernel.refusal + (located ? " (" + kernel.location + ")" : "");
    }
    return result;
  } catch (const Error& error) {
    return {.error = firstError(error.what())};
  }
}

void ProtectedKernel::prepare(const Variant& variant) {
  if (!compiled_.contains(variant)) compiled_.emplace(variant, compile(variant));
}

const CompileResult& ProtectedKernel::compiled(const Variant& variant) {
  prepare(variant);
  const CompileResult& result = compiled_.at(variant);
  if (!result.error.empty()) throw Unprotectable(ReasonCode::NotRewritable, result.error);
  return result;
}

const KernelManifest& ProtectedKernel::manifest(const Variant& likely) {
  if (!manifest_) manifest_ = &compiled(likely).kernels.front();
  return *manifest_;
}

const BuiltVariant& ProtectedKernel::variant(const Variant& wanted, const Extent& groupSize) {
  const bool fixSize =
      !protector_->device().info().isCpu && volume(groupSize) > kAlwaysFittingGroup;
  const std::pair key(wanted, fixSize ? groupSize : Extent{});
  auto found = built_.find(key);
  if (found == built_.end()) {
    const CompileResult& result = compiled(wanted);
    BuiltVariant built{result.kernels.front(), nullptr};
    const std::string code =
        fixSize ? withGroupSize(result.code, source_->language, groupSize) : result.code;
    try {
      built.code = protector_->build(code, result.buildOptions)->kernel(symbol_);
    } catch (const DriverError& error) {
      built.manifest.refusal =
          "the driver rejects the transformed kernel: " + firstError(error.what());
    }
    found = built_.emplace(key, built).first;
  }
  if (!found->second.code)
    throw Unprotectable(ReasonCode::CompilerFailed, found->second.manifest.refusal);
  return found->second;
}

Extent ProtectedKernel::driversGroupSize(const Grid& grid) {
  constexpr size_t kMostRemembered = 1024;
  if (const auto found = driversGroupSizes_.find(grid.global); found != driversGroupSizes_.end()) {
    return found->second;
  }
  if (driversGroupSizes_.size() == kMostRemembered) driversGroupSizes_.clear();
  const Extent size = probeGroupSize(*protector_, grid);
  return driversGroupSizes_[grid.global] = size;
}

}  // namespace twofold
