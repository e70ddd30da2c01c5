// Wording that the terminal and the page share.
#pragma once

#include "report/campaign_record.h"
#include "report/outcome_counts.h"
#include "report/run_outcome.h"

namespace twofold {

/// "twofold: TEXT" and a line end, safe for a terminal.
std::string messageLine(const std::string& text);

/// Templates give names of thousands of characters. The record has them whole.
std::string shortened(const std::string& name, size_t longest = 72);

/// A kernel's name without its namespaces and template arguments, which would fill a line.
std::string baseNameOf(const std::string& name);

/// As one would type it into a shell.
std::string describeCommand(const std::vector<std::string>& command);

/// Says 0% and 100% only if they are exact.
std::string describeShare(double share);
/// "0.12% to 1.3%".
std::string describeInterval(const Rate& rate);
/// "1.2% (0.8% to 1.9%)", or "-".
std::string describeRate(const std::optional<Rate>& rate);
/// In a unit that suits it.
std::string describeSeconds(double seconds);

std::string describeOutcome(Outcome outcome);

/// The scheme, with placement and checkpoint where they are not the defaults.
std::string describeProtection(const CampaignIdentity& identity);

/// How many of the activated faults ended in silent corruption.
std::string describeFinding(const OutcomeCounts& counts);
/// How many of the corrupting faults were detected. Empty if there were none.
std::string describeDetection(const OutcomeCounts& counts);
/// Its source line if that is known, and otherwise its buffer or kernel.
std::string describePlace(const Trial& trial);
/// Why its launches were not protected, and why the user accepts that.
std::string describeReason(const KernelRecord& kernel);
/// Its scheme if it was protected, and otherwise as describeReason.
std::string describeSchemeOrReason(const KernelRecord& kernel);
/// For an incomplete campaign: how many trials it has, and which it lacks.
std::string describeProgress(const CampaignRecord& record);

/// Ranges of unit ids, shortened if there are many.
std::string describeUnits(const std::vector<uint32_t>& units);

/// "unit 5 of DEVICE". Empty if none was quarantined.
std::string describeQuarantine(const RunRecord& record);

/// The same of the units that faults were traced to.
std::string describeBadUnits(const RunRecord& record);

/// What a fault that was not recovered meant for the program.
std::string describeConsequence(const RunOutcome& outcome);

}  // namespace twofold
