// What a session or queue of the library takes from a `twofold run` or a `twofold inject` above
// its program. Outside one, these change nothing.
#pragma once

#include <twofold/options.h>

#include "record/journal.h"

namespace twofold {

struct Run;

/// With the run's bundle and journal, and the campaign's faults. Throws a UsageError if the
/// campaign's record would name other protection than `own` gives.
std::shared_ptr<Run> createLibraryRun(Options own);

/// A new journal, which is part of the run's record.
std::unique_ptr<Journal> journalUnderRun();

}  // namespace twofold
