#include "compiler/passes/place/meet_before_joins.h"

#include <llvm/IR/CFG.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "compiler/analysis/divergence.h"
#include "compiler/ir/primitives.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

/// The blocks from which the work-items of one group may come to a join, each by its own way.
struct Meeting {
  BasicBlock* join;
  SetVector<BasicBlock*> sources;
};

std::vector<Meeting> findMeetings(Function& kernel) {
  const Divergence divergence(kernel);
  std::vector<Meeting> meetings;
  for (BasicBlock* branching : divergence.branches()) {
    BasicBlock* join = divergence.joinOf(branching);
    if (!join || divergence.isDivergent(join)) continue;
    Meeting meeting{join, divergence.regionOf(branching)};
    meeting.sources.insert(branching);
    meeting.sources.remove_if(
        [&](BasicBlock* block) { return !is_contained(successors(block), join); });
    erase_if(meetings, [&](const Meeting& other) {
      const bool overlaps = other.join == join && any_of(other.sources, [&](BasicBlock* source) {
                              return meeting.sources.contains(source);
                            });
      if (overlaps) meeting.sources.insert_range(other.sources);
      return overlaps;
    });
    meetings.push_back(std::move(meeting));
  }
  return meetings;
}

}  // namespace

void meetBeforeJoins(Function& kernel) {
  const SmallVector<CallInst*> barriers = callsOf(kernel, Primitive::Barrier);
  if (barriers.empty()) return;
  std::vector<Meeting> meetings = findMeetings(kernel);
  const DominatorTree tree(kernel);
  erase_if(meetings, [&](const Meeting& meeting) {
    return none_of(barriers, [&](const CallInst* barrier) {
      const auto follows = [&](BasicBlock* block) {
        return tree.dominates(barrier->getParent(), block);
      };
      return all_of(meeting.sources, follows) && !follows(meeting.join);
    });
  });
  for (const auto& [join, sources] : meetings) {
    Builder builder(SplitBlockPredecessors(join, sources.getArrayRef(), ".met")->getTerminator());
    emit(builder, Primitive::Barrier, kLocalFence);
  }
}

}  // namespace twofold::compiler
