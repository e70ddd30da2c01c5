#include "runtime/kernels/rewritten_kernel.h"

#include <bit>

#include "runtime/config/settings.h"
#include "runtime/kernels/compiler_client.h"
#include "runtime/kernels/program_source.h"
#include "support/digest.h"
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

std::optional<Reason> refusalIn(const CompileResult& result) {
  if (!result.error.empty()) {
    return Reason{ReasonCode::CompilerFailed,
                  "Twofold's front end rejects its source: " + firstError(result.error)};
  }
  if (result.kernels.empty())
    return Reason{ReasonCode::CompilerFailed, "Twofold's front end does not find it in its source"};
  const KernelManifest& kernel = result.kernels.front();
  if (kernel.refusal.empty()) return std::nullopt;
  return Reason{ReasonCode::NotRewritable,
                kernel.refusal + (kernel.location.empty() ? "" : " (" + kernel.location + ")"),
                kernel.isUnrepeatable};
}

}  // namespace

RewrittenKernel::RewrittenKernel(std::shared_ptr<const Recorder> recorder, const Options& options,
                                 Device& device, KernelStore& store,
                                 std::shared_ptr<const ProgramSource> source, std::string symbol,
                                 Original original)
    : ProgramKernel(std::move(recorder), options, std::move(symbol)),
      options_(&options),
      device_(&device),
      store_(&store),
      source_(std::move(source)),
      createOriginal_(std::move(original)) {}

DeviceKernel& RewrittenKernel::original() {
  if (!original_) original_ = createOriginal_();
  return *original_;
}

SchemeTimings& RewrittenKernel::timingsFor(const Grid& grid) {
  const std::pair<size_t, size_t> size(std::bit_width(volume(grid.global)),
                                       volume(grid.local.value_or(Extent{})));
  if (const auto found = timings_.find(size); found != timings_.end()) return found->second;
  const DeviceInfo& device = device_->info();
  const std::string choices =
      formatted("{} {} {} {} {}", size.first, size.second, nameOf(method().hash), method().fpEvery,
                nameOf(options_->placement));
  const std::string key = digest({device.name, device.driver, encode(*source_), symbol(), choices});
  return timings_.try_emplace(size, store_->cache(), key, options_->coverage).first->second;
}

RewrittenKernel::Compiled RewrittenKernel::compile(const Variant& variant) try {
  CompileRequest request{*source_, device_->info().target, variant, symbol()};
  request.variant.injection = store_->injection();
  Compiled compiled{store_->compileFor(*device_, request)};
  compiled.refusal = refusalIn(compiled.result);
  return compiled;
} catch (const Unprotectable& why) {
  return {.refusal = Reason{why.code(), firstError(why.what())}};
} catch (const Error& error) {
  return {.refusal = Reason{ReasonCode::CompilerFailed, firstError(error.what())}};
}

const std::optional<Reason>& RewrittenKernel::prepare(const Variant& variant) {
  auto found = compiled_.find(variant);
  if (found == compiled_.end()) found = compiled_.emplace(variant, compile(variant)).first;
  return found->second.refusal;
}

const CompileResult& RewrittenKernel::compiled(const Variant& variant) {
  if (const std::optional<Reason>& refusal = prepare(variant)) throw Unprotectable(*refusal);
  return compiled_.at(variant).result;
}

const KernelManifest& RewrittenKernel::manifest(const Variant& likely) {
  if (!manifest_) manifest_ = &compiled(likely).kernels.front();
  return *manifest_;
}

const BuiltVariant& RewrittenKernel::variant(const Variant& wanted, const Extent& groupSize) {
  const bool fixSize = !device_->info().isCpu && volume(groupSize) > kAlwaysFittingGroup;
  const std::pair key(wanted, fixSize ? groupSize : Extent{});
  auto found =
      lastBuilt_ != built_.end() && lastBuilt_->first == key ? lastBuilt_ : built_.find(key);
  if (found == built_.end()) {
    const CompileResult& result = compiled(wanted);
    BuiltVariant built{result.kernels.front(), nullptr};
    const std::string code =
        fixSize ? withGroupSize(result.code, source_->language, groupSize) : result.code;
    try {
      built.code = store_->build(*device_, code, result.buildOptions)->kernel(symbol());
    } catch (const DriverError& error) {
      built.manifest.refusal =
          "the driver rejects the transformed kernel: " + firstError(error.what());
    }
    found = built_.emplace(key, built).first;
  }
  lastBuilt_ = found;
  if (!found->second.code)
    throw Unprotectable(ReasonCode::CompilerFailed, found->second.manifest.refusal);
  return found->second;
}

}  // namespace twofold
