#include "runtime/under_run.h"

#include "record/run_link.h"
#include "runtime/config/schemes.h"
#include "runtime/config/settings.h"
#include "runtime/run.h"
#include "support/run_host.h"
#include "support/text.h"

namespace twofold {
namespace {

std::string describeProtection(const Options& options) {
  return formatted(
      "the scheme {}{}{}", describeScheme(options),
      options.placement == Placement::Automatic ? "" : ", placement " + nameOf(options.placement),
      options.checkpoint ? ", with a checkpoint" : "");
}

// A campaign measures the program's own choice of protection, or none as a control.
void joinCampaign(Options& own, const Options& campaign, Injector& injector) {
  if (!own.fault.empty()) injector.refuse("the program plants a fault of its own");
  if (protectsNothing(campaign)) {
    own.scheme = Scheme::None;
    own.rules.clear();
    own.guardAll = campaign.guardAll;
  } else if (!protectsNothing(own) && describeProtection(own) != describeProtection(campaign)) {
    injector.refuse(
        formatted("the program has chosen {}, and the campaign {}; give it the program's options",
                  describeProtection(own), describeProtection(campaign)));
  }
  // No injected fault may get a real unit onto the user's list, or into the user's log.
  own.quarantineFile.clear();
  own.logFile.clear();
  // The control's kernels are in no bundle.
  if (protectsNothing(campaign) || own.freeze) own.bundle.clear();
  own.freeze = false;
}

}  // namespace

std::shared_ptr<Run> createLibraryRun(Options own) {
  std::unique_ptr<Injector> injector;
  if (findRunHost()) {
    const Options outer = optionsFromEnvironment();
    if (const auto directory = environmentValue(kInjectionVariable)) {
      injector = std::make_unique<Injector>(std::filesystem::path(*directory));
      joinCampaign(own, outer, *injector);
    }
    if (!outer.bundle.empty()) {
      own.bundle = outer.bundle;
      own.freeze = outer.freeze;
    }
  }
  return std::make_shared<Run>(own, journalUnderRun(), std::move(injector));
}

std::unique_ptr<Journal> journalUnderRun() {
  return std::make_unique<Journal>(findRunHost() ? RunLink::ofProcess() : nullptr);
}

}  // namespace twofold
