#include "compiler/targets/ptx/registers.h"

#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>

#include "compiler/ir/ptx_instruction.h"
#include "compiler/targets/ptx/select_instructions.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

const char* prefixFor(unsigned bits) {
  switch (bits) {
    case 1: return "%p";
    case 8: return "%rb";
    case 16: return "%rs";
    case 32: return "%r";
    case 64: return "%rd";
    default: return "%rq";
  }
}

const Instruction* definitionOf(const Value* value) {
  const auto* part = dyn_cast<ExtractValueInst>(value);
  return cast<Instruction>(part ? part->getAggregateOperand() : value);
}

/// The value, and the other extractions of the same result.
SmallVector<const Value*, 1> namesOf(const Value* value) {
  const auto* part = dyn_cast<ExtractValueInst>(value);
  if (!part) return {value};
  SmallVector<const Value*, 1> names;
  for (const User* other : part->getAggregateOperand()->users()) {
    if (cast<ExtractValueInst>(other)->getIndices() == part->getIndices()) names.push_back(other);
  }
  return names;
}

}  // namespace

bool livesInRegister(const Value* value) { return isa<Instruction>(value) && !symbolBehind(value); }

// A terminator takes two steps: first the copies into its successors' carriers, then the branch.
Registers::Registers(const Function& kernel, const DenseSet<const BasicBlock*>& guarded)
    : guarded_(&guarded) {
  unsigned time = 0;
  for (const BasicBlock& block : kernel) {
    time += 2;
    times_[&block] = time;
    for (const Instruction& instruction : block) {
      if (!isa<PHINode>(instruction)) time += 2;
      times_[&instruction] = time;
      firstNode_[&instruction] = static_cast<unsigned>(nodes_.size());
      if (isa<PHINode>(instruction)) addNode(instruction.getType());
      if (const auto* call = dyn_cast<CallInst>(&instruction)) {
        for (const Type* type : resultTypesOf(*call)) addNode(type);
      }
    }
  }
  for (const Instruction& instruction : instructions(kernel)) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    if (call && worksInPlace(*call)) addInPlace(*call);
  }
  for (const BasicBlock& block : kernel) {
    for (const PHINode& phi : block.phis()) addCarrier(phi);
  }
  for (Node& node : nodes_) std::ranges::sort(node.segments, {}, &Segment::begin);
  for (const auto& [one, other] : wishes_) merge(one, other);
}

unsigned Registers::addNode(const Type* type) {
  const auto index = static_cast<unsigned>(nodes_.size());
  nodes_.push_back({registerBits(type), index});
  return index;
}

unsigned Registers::nodeOf(const Value* value) const {
  const auto* part = dyn_cast<ExtractValueInst>(value);
  return firstNode_.at(definitionOf(value)) + (part ? part->getIndices()[0] : 0);
}

unsigned Registers::contentOf(const Value* value) {
  if (!livesInRegister(value)) return addNode(value->getType());
  trace(value);
  return nodeOf(value);
}

// Walks back from each use to the definition.
void Registers::trace(const Value* value) {
  const unsigned node = nodeOf(value);
  if (std::exchange(nodes_[node].traced, true)) return;
  const Instruction* definition = definitionOf(value);
  const BasicBlock* home = definition->getParent();
  // A phi is written while the carriers of the other phis are still needed.
  const unsigned born = times_.at(definition) + (isa<PHINode>(definition) ? 0 : 1);
  DenseMap<const BasicBlock*, unsigned> ends;
  ends[home] = born + 1;
  SmallVector<const BasicBlock*> pending;
  const auto liveUntil = [&](const BasicBlock* block, unsigned end) {
    const auto [entry, isNew] = ends.try_emplace(block, end);
    entry->second = std::max(entry->second, end);
    if (isNew) pending.push_back(block);
  };
  const auto liveOut = [&](const BasicBlock* block) {
    liveUntil(block, times_.at(block->getTerminator()) + 2);
  };
  for (const Value* name : namesOf(value)) {
    for (const Use& use : name->uses()) {
      const auto* user = cast<Instruction>(use.getUser());
      if (const auto* phi = dyn_cast<PHINode>(user)) {
        const BasicBlock* from = phi->getIncomingBlock(use);
        liveUntil(from, times_.at(from->getTerminator()) + 1);
      } else if (user->isTerminator()) {
        liveOut(user->getParent());
        for (const BasicBlock* next : successors(user)) {
          if (guarded_->contains(next)) liveOut(next);
        }
      } else {
        liveUntil(user->getParent(), times_.at(user) + 1);
      }
    }
  }
  while (!pending.empty()) {
    for (const BasicBlock* before : predecessors(pending.pop_back_val())) liveOut(before);
  }
  for (const auto& [block, end] : ends)
    nodes_[node].segments.push_back({block == home ? born : times_.at(block), end, node});
}

void Registers::addCarrier(const PHINode& phi) {
  const unsigned carrier = addNode(phi.getType());
  carriers_[&phi] = carrier;
  const unsigned own = contentOf(&phi);
  const unsigned start = times_.at(&phi);
  nodes_[carrier].segments.push_back({start, start + 1, own});
  wishes_.emplace_back(carrier, own);
  SmallVector<unsigned> order = to_vector(seq(phi.getNumIncomingValues()));
  // The latest block first: a copy costs most on a loop's back edge.
  sort(order, [&](unsigned a, unsigned b) {
    return times_.at(phi.getIncomingBlock(a)) > times_.at(phi.getIncomingBlock(b));
  });
  const BasicBlock* previous = nullptr;
  for (const unsigned index : order) {
    const BasicBlock* from = phi.getIncomingBlock(index);
    if (std::exchange(previous, from) == from) continue;
    const unsigned content = contentOf(phi.getIncomingValue(index));
    const unsigned time = times_.at(from->getTerminator());
    nodes_[carrier].segments.push_back({time, time + 2, content});
    if (livesInRegister(phi.getIncomingValue(index))) wishes_.emplace_back(carrier, content);
  }
}

// Without a shared register, the old value is copied into the result just before the instruction.
void Registers::addInPlace(const CallInst& call) {
  const auto count = static_cast<unsigned>(resultTypesOf(call).size());
  if (count == 1) trace(&call);
  for (const User* part : call.users()) {
    if (isa<ExtractValueInst>(part)) trace(part);
  }
  const unsigned time = times_.at(&call);
  for (unsigned index = 0; index < count; ++index) {
    const Value* old = call.getArgOperand(call.arg_size() - count + index);
    const unsigned content = contentOf(old);
    const unsigned result = firstNode_.at(&call) + index;
    nodes_[result].segments.push_back({time, time + 1, content});
    nodes_[result].segments.push_back({time + 1, time + 2, result});
    if (livesInRegister(old)) wishes_.emplace_back(result, content);
  }
}

unsigned Registers::find(unsigned node) {
  while (nodes_[node].parent != node) {
    nodes_[node].parent = nodes_[nodes_[node].parent].parent;
    node = nodes_[node].parent;
  }
  return node;
}

// Segments may overlap only where they hold the same value.
void Registers::merge(unsigned one, unsigned other) {
  Node& kept = nodes_[find(one)];
  Node& merged = nodes_[find(other)];
  if (&kept == &merged) return;
  std::vector<Segment> both;
  both.reserve(kept.segments.size() + merged.segments.size());
  std::ranges::merge(kept.segments, merged.segments, std::back_inserter(both), {}, &Segment::begin,
                     &Segment::begin);
  std::vector<Segment> joined;
  for (const Segment& segment : both) {
    if (!joined.empty() && segment.begin <= joined.back().end &&
        segment.content == joined.back().content) {
      joined.back().end = std::max(joined.back().end, segment.end);
    } else if (joined.empty() || segment.begin >= joined.back().end) {
      joined.push_back(segment);
    } else {
      return;
    }
  }
  kept.segments = std::move(joined);
  merged.segments = std::vector<Segment>();
  merged.parent = kept.parent;
}

std::string Registers::nameOf(unsigned node) {
  Node& root = nodes_[find(node)];
  if (root.name.empty()) root.name = fresh(root.bits);
  return root.name;
}

std::string Registers::of(const Value* value) { return nameOf(nodeOf(value)); }
std::string Registers::ofResult(const CallInst& call, unsigned index) {
  return nameOf(firstNode_.at(&call) + index);
}
std::string Registers::carrierOf(const PHINode& phi) { return nameOf(carriers_.at(&phi)); }
std::string Registers::fresh(unsigned bits) {
  return prefixFor(bits) + std::to_string(counts_[bits]++);
}

std::string Registers::declarations() const {
  std::string text;
  for (const auto& [bits, count] : counts_) {
    text += formatted("  .reg .{} {}<{}>;\n", bits == 1 ? "pred" : formatted("b{}", bits),
                      prefixFor(bits), count);
  }
  return text;
}

}  // namespace twofold::compiler
