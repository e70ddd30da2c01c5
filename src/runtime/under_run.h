// What a session or queue of the library takes from a `twofold run` above its program. Outside
// one, these change nothing.
#pragma once

#include <twofold/options.h>

#include "record/journal.h"

namespace twofold {

/// With the run's bundle, if it has one.
Options optionsUnderRun(Options own);

/// A new journal, which is part of the run's record.
std::unique_ptr<Journal> journalUnderRun();

}  // namespace twofold
