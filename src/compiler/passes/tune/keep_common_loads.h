// A resident group runs many original groups, and each would load the same constants again, such as
// the weights of a filter. That can take more of a unit's time than the loads of the data. So a
// work-item loads them only the first time that it gets there, and keeps them in registers.
#pragma once

#include <llvm/IR/Function.h>

namespace twofold::compiler {

/// For PTX. The entry block must run only once, and group ids must still be placeholders.
void keepCommonLoads(llvm::Function& kernel);

}  // namespace twofold::compiler
