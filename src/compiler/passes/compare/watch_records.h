// Launching the checker costs as much as a small kernel. With this, the last group of a self-placed
// launch halts those behind it if its records are incomplete or unequal, and the checker can look
// at many launches at once, later.
//
// It never passes a launch: only the checker does.
#pragma once

#include "compiler/ir/primitives.h"

namespace twofold::compiler {

/// For a group's leader, once the group has closed its last record. Says whether the launch is to
/// be watched and all other groups have ended.
llvm::Value* emitLeaveAsLast(Builder& builder);

/// For all work-items of that last group.
void emitWatchRecords(Builder& builder);

}  // namespace twofold::compiler
