#include "offload/twin_faults.h"

#include "support/campaign_names.h"
#include "support/text.h"

namespace twofold::offload::detail {

std::optional<FaultSpec> flipOfCampaign(Injector& injector, const CpuLaunch& launch,
                                        const std::string& kernel, uint64_t number,
                                        bool isProtected) {
  constexpr uint64_t kBits = 64;
  if (injector.order().model != FaultModel::Transient) return std::nullopt;
  // On the CPU the kernels are part of the program.
  static std::once_flag noted;
  if (!injector.order().fault)
    std::call_once(noted, [&] { injector.noteCode(readFile("/proc/self/exe", SIZE_MAX)); });
  if (injector.surveying()) {
    const Index range = launch.shape.range;
    injector.noteSurveyed(kernel, Agent::cpu().name(), 0);
    injector.offer({.kernel = kernel, .launch = number}, 1.0 * range.x * range.y * range.z,
                   [&](Dice& dice, PlannedFault& fault) {
                     fault.block.strand = static_cast<uint32_t>(dice.below(launch.groups()));
                     fault.block.word = static_cast<uint32_t>(dice.below(kBits));
                     fault.inMirror = dice.below(2) == 1;
                     fault.site = kSiteOnCpu;
                     fault.description =
                         formatted("launch {}, group {}: bit {} of its first write flipped", number,
                                   fault.block.strand, fault.block.word);
                   });
  }
  const std::optional<PlannedFault>& fault = injector.order().fault;
  if (!fault || fault->process != injector.process() || fault->kernel != kernel ||
      fault->launch != number) {
    return std::nullopt;
  }
  FaultSpec flip{.group = fault->block.strand, .bit = fault->block.word, .permanent = !isProtected};
  if (isProtected) flip.replica = fault->inMirror ? 1 : 0;
  return flip;
}

}  // namespace twofold::offload::detail
