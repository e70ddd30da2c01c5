// The target interface. Front ends turn their language's built-ins into these calls, passes are
// written against them alone, and each target gives them a meaning.
#pragma once

#include <optional>

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/IRBuilder.h>

#include "manifest/request.h"

namespace twofold::compiler {

using Builder = llvm::IRBuilder<>;

inline constexpr unsigned kPrivateSpace = 0;
inline constexpr unsigned kGlobalSpace = 1;
inline constexpr unsigned kConstantSpace = 2;
inline constexpr unsigned kLocalSpace = 3;
inline constexpr unsigned kGenericSpace = 4;

/// The operand of a barrier that orders local memory only.
inline constexpr unsigned kLocalFence = 1;
inline constexpr unsigned kLocalAndGlobalFence = 3;
/// In PTX, added to it where the lanes of a warp may reach the barrier in different places.
inline constexpr unsigned kLanesMayArriveApart = 1U << 8;

enum class Primitive : uint8_t {
  // i64 (i32 dimension)
  LocalId,
  LocalSize,
  GroupId,
  GroupCount,
  GlobalId,
  GlobalSize,
  GlobalOffset,
  /// void (i32 fences)
  Barrier,
  /// i32 (i32 vote): a barrier that says whether any voted non-zero. Only where
  /// TargetTraits::votingBarrier.
  VotingBarrier,
  /// i32 (): the physical unit that runs the caller now.
  Unit,
  /// i32 (): a clock that all units share, or 0: see clockTicksPerMicrosecond.
  Clock,
  /// void (ptr, i32): adds every caller's value to one word, which all callers in a group share.
  AddAcrossGroup,
  /// i32 (): the size of the local variable that is declared without one. Only in PTX.
  DynamicLocalBytes,
  /// void (): a hint that the caller is waiting for another group.
  Pause,
  /// void (i64 address, i32 wanted): fetches global memory into the cache that all units share.
  /// Only in PTX.
  Prefetch,

  // Only where TargetTraits::lockstep.
  /// i32 (): names the lanes that run this together, for the two below.
  Lanes,
  /// i32 (i32 value, i32 lanes): the value of the lane whose number differs in the lowest bit.
  /// Arbitrary if that is not among `lanes`, all of which must call this.
  SwapWithNeighbour,
  /// void (i32 lanes): waits for those, and shows them each other's stores.
  Rejoin,

  // Placeholders, which the placement pass resolves.
  /// i32 (): 0 in the primary replica, 1 in the shadow.
  Replica,
  /// i32 (i32 dimension): the group's id in the original grid.
  OriginalGroupId,
  /// i32 (i32 dimension): the size of the original grid.
  OriginalGroupCount,
  /// i64 (i32 argument): the primary's value of a buffer argument. Resolved by separateShadow.
  OriginalAddress,
  /// void (i32 number): a chunk begins. Resolved by injectFaults.
  Strand,
  /// See emitAwait. Resolved by expandAwaits.
  Await,
};

struct TargetTraits {
  /// A group's work-items run one after another, as loops between barriers.
  bool serialLanes = false;
  bool votingBarrier = false;
  /// Primitive::AddAcrossGroup sums within a warp, and its first lane adds the total.
  bool addsAcrossWarp = false;
  /// LLVM's fence instruction orders global memory between the groups of a launch.
  bool deviceFence = false;
  /// Neighbouring lanes stay together for as long as they take the same branches.
  bool lockstep = false;
};

TargetTraits traitsOf(const Target& target);

llvm::CallInst* emit(Builder& builder, Primitive primitive,
                     llvm::ArrayRef<llvm::Value*> operands = {});
/// For a primitive whose one operand is a constant.
llvm::CallInst* emit(Builder& builder, Primitive primitive, unsigned operand);

std::optional<Primitive> primitiveOf(const llvm::Value& value);
unsigned dimensionOf(const llvm::CallInst& id);
llvm::SmallVector<llvm::CallInst*> callsOf(llvm::Function& kernel, Primitive primitive);

/// Replaces each call by what `replacement` builds in front of it.
void replaceCalls(llvm::Function& kernel, Primitive primitive,
                  llvm::function_ref<llvm::Value*(Builder&, llvm::CallInst&)> replacement);

/// Stands for a kernel parameter until bindParameters appends it.
llvm::Value* emitParameter(Builder& builder, Parameter kind, unsigned index = 0);
std::optional<ExtraParameter> parameterOf(const llvm::Value& value);

}  // namespace twofold::compiler
