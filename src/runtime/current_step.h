// The name that the program has given to what it is doing. Safe for several threads.
#pragma once

#include <twofold/record.h>

namespace twofold {

/// Empty for none.
void setCurrentStep(std::string name);

/// With the step, and with a description that begins as "step 4,812, rank 3: ", if there is one.
FaultRecord inCurrentStep(FaultRecord fault);

}  // namespace twofold
