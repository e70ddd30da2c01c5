// What is said of a watch, on the terminal and on the page. None of it calls the job checked.
#pragma once

#include "report/kernel_listing.h"

namespace twofold {

/// Such as "120 samples of 48000 launches".
std::string describeSamples(const RunRecord& record);

/// A clause each for the work that was compared, the work that can be, the overhead, and the rate
/// of errors that could have been missed.
std::vector<std::string> describeSampling(const RunOutcome& outcome);

/// The launches that could not be sampled, with a row for each reason, the commonest first.
KernelListing listSkips(const RunRecord& record, size_t mostLines);

}  // namespace twofold
