#include "compiler/targets/ptx/body_printer.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/CFG.h>

#include "compiler/ir/ptx_instruction.h"
#include "compiler/targets/ptx/registers.h"
#include "compiler/targets/ptx/select_instructions.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

bool isPragma(const Instruction& instruction) {
  return ptxTextOf(instruction).starts_with(".pragma");
}

/// A block of at most one instruction that a branch jumps over. It becomes "@p instruction".
bool isGuarded(const BasicBlock& block) {
  const BasicBlock* before = block.getSinglePredecessor();
  const BasicBlock* after = block.getSingleSuccessor();
  if (!before || before != block.getPrevNode() || !after || after != block.getNextNode() ||
      !isa<BranchInst>(before->getTerminator()) || !is_contained(successors(before), after) ||
      !block.phis().empty()) {
    return false;
  }
  return count_if(block, [](const Instruction& each) { return isa<CallInst>(each); }) <= 1 &&
         all_of(block, [](const Instruction& each) {
           return ptxTextOf(each).empty() || isAlpha(ptxTextOf(each).front());
         });
}

DenseSet<const BasicBlock*> guardedBlocksOf(const Function& kernel) {
  DenseSet<const BasicBlock*> guarded;
  for (const BasicBlock& block : kernel) {
    if (isGuarded(block)) guarded.insert(&block);
  }
  return guarded;
}

std::string moveOf(unsigned bits) {
  if (bits == 1) return "mov.pred";
  return bits == 8 ? "cvt.u8.u8" : formatted("mov.b{}", bits);
}

class BodyPrinter {
 public:
  BodyPrinter(const Function& kernel, const DenseMap<const Value*, std::string>& names,
              std::map<uint32_t, std::string>& files)
      : kernel_(&kernel),
        names_(&names),
        files_(&files),
        guarded_(guardedBlocksOf(kernel)),
        registers_(kernel, guarded_) {}

  std::string print() {
    std::vector<std::string> bodies;
    for (const BasicBlock& block : *kernel_) {
      printBlock(block);
      bodies.push_back(std::exchange(text_, {}));
    }
    std::string text = registers_.declarations();
    for (const auto [block, body] : zip(*kernel_, bodies)) {
      if (labels_.contains(&block)) text += labels_.at(&block) + ":\n";
      text += body;
    }
    return text;
  }

 private:
  void line(const std::string& text, const std::string& guard = {}) {
    text_.append("  ").append(guard).append(text).append(text.starts_with('{') ? "\n" : ";\n");
  }

  const std::string& labelOf(const BasicBlock* block) {
    return labels_.try_emplace(block, formatted("$L{}", labels_.size())).first->second;
  }

  void assign(const std::string& target, const Value* value, const std::string& guard) {
    const unsigned bits = registerBits(value->getType());
    if (livesInRegister(value)) {
      const std::string source = registers_.of(value);
      if (source != target) line(formatted("{} {}, {}", moveOf(bits), target, source), guard);
    } else if (const Value* symbol = symbolBehind(value)) {
      line(formatted("mov.u{} {}, {}", bits, target, names_->at(symbol)), guard);
    } else if (isa<Argument>(value)) {
      line(formatted("ld.param.b{} {}, [{}]", bits, target, names_->at(value)), guard);
    } else {
      const auto* constant = dyn_cast<ConstantInt>(value);
      const APInt number = constant ? constant->getValue() : APInt::getZero(bits);
      const std::string low = std::to_string(number.sextOrTrunc(64).getSExtValue());
      const std::string literal =
          bits <= 64 ? low : formatted("{{{}, {}}}", low, number.ashr(64).getSExtValue());
      line(formatted("{} {}, {}", bits == 8 ? "cvt.u8.u16" : moveOf(bits), target, literal), guard);
    }
  }

  std::string inRegister(const Value* value) {
    if (livesInRegister(value)) return registers_.of(value);
    std::string name = registers_.fresh(registerBits(value->getType()));
    assign(name, value, "");
    return name;
  }

  void printSourceLine(const Instruction& instruction) {
    const SourcePlace place = sourcePlaceOf(instruction);
    if (place.line.line == 0 || place.line == sourceLine_) return;
    sourceLine_ = place.line;
    files_->try_emplace(place.line.file, place.path);
    text_ += formatted("  .loc {} {} {}\n", place.line.file, place.line.line, place.line.column);
  }

  void printInstruction(const CallInst& call) {
    printSourceLine(call);
    if (worksInPlace(call)) {
      const auto count = static_cast<unsigned>(resultTypesOf(call).size());
      for (unsigned index = 0; index < count; ++index) {
        assign(registers_.ofResult(call, index),
               call.getArgOperand(call.arg_size() - count + index), guard_);
      }
    }
    std::string text;
    SmallVector<std::string> operands(call.arg_size());
    for (StringRef rest = ptxTextOf(call); !rest.empty();) {
      const char mark = rest.front();
      rest = rest.drop_front();
      unsigned index = 0;
      if ((mark != '#' && mark != '$') || rest.consumeInteger(10, index)) {
        text += mark;
      } else if (mark == '#') {
        text += registers_.ofResult(call, index);
      } else if (const Value* symbol = symbolBehind(call.getArgOperand(index));
                 symbol && text.ends_with('[')) {
        text += names_->at(symbol);
      } else {
        if (operands[index].empty()) operands[index] = inRegister(call.getArgOperand(index));
        text += operands[index];
      }
    }
    line(withHalvesJoined(text), guard_);
  }

  std::string withHalvesJoined(std::string text) {
    for (size_t open = text.find('<'); open != std::string::npos; open = text.find('<')) {
      const size_t length = text.find('>', open) - open + 1;
      const std::string whole = registers_.fresh(128);
      line(formatted("mov.b128 {}, {{{}}}", whole, text.substr(open + 1, length - 2)));
      text.replace(open, length, whole);
    }
    return text;
  }

  void printBlock(const BasicBlock& block) {
    // It counts only at the very start of a loop.
    if (any_of(block, isPragma)) line(".pragma \"nounroll\"");
    for (const PHINode& phi : block.phis()) {
      const std::string own = registers_.of(&phi);
      const std::string carrier = registers_.carrierOf(phi);
      if (own != carrier)
        line(formatted("{} {}, {}", moveOf(registerBits(phi.getType())), own, carrier));
    }
    for (const Instruction& instruction : block) {
      if (isa<CallInst>(instruction) && !isPragma(instruction))
        printInstruction(cast<CallInst>(instruction));
    }
    SmallPtrSet<const BasicBlock*, 2> seen;
    for (const BasicBlock* next : successors(&block)) {
      if (!seen.insert(next).second) continue;
      for (const PHINode& phi : next->phis())
        assign(registers_.carrierOf(phi), phi.getIncomingValueForBlock(&block), guard_);
    }
    guard_.clear();
    printTerminator(*block.getTerminator());
  }

  void printTerminator(const Instruction& terminator) {
    const BasicBlock* following = terminator.getParent()->getNextNode();
    const auto jump = [&](const BasicBlock* target) {
      if (target != following) line("bra.uni " + labelOf(target));
    };
    if (const auto* choice = dyn_cast<SwitchInst>(&terminator)) return printSwitch(*choice);
    const auto* branch = dyn_cast<BranchInst>(&terminator);
    if (!branch) return line("ret");
    if (branch->isUnconditional()) return jump(branch->getSuccessor(0));
    const std::string condition = inRegister(branch->getCondition());
    const bool fallsIfTrue = branch->getSuccessor(0) == following;
    if (guarded_.contains(following)) {
      guard_ = formatted("@{}{} ", fallsIfTrue ? "" : "!", condition);
      return;
    }
    line("bra " + labelOf(branch->getSuccessor(fallsIfTrue ? 1 : 0)),
         formatted("@{}{} ", fallsIfTrue ? "!" : "", condition));
    if (!fallsIfTrue) jump(branch->getSuccessor(1));
  }

  // It came from brx.idx, so its cases are small; LLVM may have dropped those equal to the default.
  void printSwitch(const SwitchInst& choice) {
    std::vector<std::string> labels;
    const std::string fallback = labelOf(choice.getDefaultDest());
    for (const auto& each : choice.cases()) {
      const uint64_t index = each.getCaseValue()->getZExtValue();
      labels.resize(std::max<size_t>(labels.size(), index + 1), fallback);
      labels[index] = labelOf(each.getCaseSuccessor());
    }
    const std::string index = registers_.fresh(32);
    line(formatted("min.u32 {}, {}, {}", index, inRegister(choice.getCondition()), labels.size()));
    labels.push_back(fallback);
    const std::string list = formatted("$T{}", switches_++);
    line(formatted("{}: .branchtargets {}", list, join(labels, ", ")));
    line(formatted("brx.idx {}, {}", index, list));
  }

  const Function* kernel_;
  const DenseMap<const Value*, std::string>* names_;
  std::map<uint32_t, std::string>* files_;
  DenseSet<const BasicBlock*> guarded_;
  Registers registers_;
  std::map<const BasicBlock*, std::string> labels_;
  std::string text_;
  std::string guard_;
  ptx::SourceLine sourceLine_;
  unsigned switches_ = 0;
};

}  // namespace

std::string printPtxBody(const Function& kernel, const DenseMap<const Value*, std::string>& names,
                         std::map<uint32_t, std::string>& files) {
  return BodyPrinter(kernel, names, files).print();
}

}  // namespace twofold::compiler
