// The passes over a flat copy of detail::runOnCpu.
#pragma once

#include <cstdint>
#include <string>

#include <llvm/IR/Function.h>
#include <llvm/IR/IRBuilder.h>

namespace twofold::plugin {

/// The parameters of detail::runOnCpu.
enum CpuParameter : uint8_t { kKernel, kGroup, kMemory, kFrames, kPhase, kIndex };

struct Phases {
  uint32_t count = 1;
  uint64_t frameBytes = 0;
};

/// Makes each barrier return a number, and the function go on from there when it gets that number
/// as its phase. What lives across a barrier is computed again, or kept in an array with one
/// element for each item. So a group needs one thread, and each phase is a loop that can be
/// vectorised.
Phases splitAtBarriers(llvm::Function& function);

/// Reports each write to the group's WriteLog, hands it each atomic update instead of making it,
/// and gives undefined values a zero. Returns why the kernel cannot run twice, and then changes
/// nothing.
std::string logWrites(llvm::Function& function);

/// Reports a hash of all that an item loads from the program's memory to the group's WriteLog, so
/// that a recovery can show that its inputs have not changed. The hash has values, but neither
/// their addresses nor their order, so it misses two words that change places.
void hashLoads(llvm::Function& function);

/// Calls one of the runtime's hooks, with the group's WriteLog before these arguments.
void callLog(llvm::IRBuilder<>& builder, llvm::StringRef hook,
             llvm::SmallVector<llvm::Value*> arguments);

void removeLifetimeMarkers(llvm::Function& function);

}  // namespace twofold::plugin
