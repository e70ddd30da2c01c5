#include "compiler/targets/opencl/body_printer.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Dominators.h>

#include "compiler/passes/prepare/defer_float_folding.h"
#include "compiler/passes/prepare/keep_products_in_sums.h"
#include "compiler/targets/opencl/contraction.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

using Lines = std::vector<std::string>;
using Blocks = SmallVector<BasicBlock*>;

constexpr size_t kMaxFoldedLength = 60;

// Where control goes without a goto.
struct Scope {
  BasicBlock* follow = nullptr;
  BasicBlock* loopHeader = nullptr;
  BasicBlock* loopExit = nullptr;
};

void append(Lines& lines, const Lines& more, const char* indent = "") {
  for (const std::string& line : more) lines.push_back(indent + line);
}

bool endsInJump(const Lines& lines) {
  return !lines.empty() && (is_contained({"break;", "continue;", "return;"}, lines.back()) ||
                            lines.back().starts_with("goto "));
}

Lines conditional(const Expression& condition, const Lines& yes, const Lines& no) {
  if (yes.empty() && no.empty()) return {};
  const bool exitsOnNo = endsInJump(no) && (!endsInJump(yes) || no.size() < yes.size());
  const bool swap = yes.empty() || exitsOnNo;
  const Lines& first = swap ? no : yes;
  const Lines& second = swap ? yes : no;
  Lines lines{formatted("if ({}) {{", swap ? condition.negated() : condition.text)};
  append(lines, first, "  ");
  if (!second.empty() && !endsInJump(first)) {
    lines.emplace_back("} else {");
    append(lines, second, "  ");
    lines.emplace_back("}");
  } else {
    lines.emplace_back("}");
    append(lines, second);
  }
  return lines;
}

// These print an operand more than once, or only under a condition.
bool needsPlainOperands(const Instruction& user) {
  return isa<PHINode, ShuffleVectorInst, SwitchInst>(user) ||
         (isa<InsertElementInst, ExtractElementInst>(user) &&
          !isa<Constant>(user.getOperand(user.getNumOperands() - 1)));
}

const Instruction* soleUserInBlock(const Instruction& instruction) {
  if (!instruction.hasOneUse()) return nullptr;
  const auto* user = cast<Instruction>(instruction.user_back());
  if (user->getParent() != instruction.getParent() || needsPlainOperands(*user)) return nullptr;
  const bool isVector = instruction.getType()->isVectorTy();
  if (isa<InsertElementInst>(user) && isVector) return nullptr;
  if (isa<SelectInst>(user) && user->getOperand(0) != &instruction) return nullptr;
  return user;
}

bool canFold(const Instruction& instruction) {
  // A product inside a sum could be contracted, which the source did not allow.
  if (instruction.getOpcode() == Instruction::FMul || isHiddenOperand(instruction) ||
      instruction.mayHaveSideEffects() || !soleUserInBlock(instruction)) {
    return false;
  }
  if (!instruction.mayReadFromMemory()) return true;
  const Instruction* statement = soleUserInBlock(instruction);
  while (!statement->mayHaveSideEffects() && soleUserInBlock(*statement)) {
    statement = soleUserInBlock(*statement);
  }
  return std::none_of(instruction.getIterator(), statement->getIterator(),
                      [](const Instruction& between) { return between.mayHaveSideEffects(); });
}

// Splitting a sum from its product would change what the driver fuses.
bool mustFold(const Instruction& instruction) {
  if (instruction.getOpcode() == Instruction::FNeg) {
    const auto* operand = dyn_cast<Instruction>(instruction.getOperand(0));
    return operand && mustFold(*operand);
  }
  return isProductInSum(instruction);
}

// `k = k + 1` can be printed on the edge, as long as it reads no other variable that changes there.
bool stepsItsPhi(const Instruction& step) {
  if (!isa<BinaryOperator, GetElementPtrInst>(step) || !step.hasOneUse()) return false;
  const auto* phi = dyn_cast<PHINode>(step.user_back());
  if (!phi || phi->getIncomingBlock(*step.use_begin()) != step.getParent()) return false;
  return all_of(step.operand_values(), [&](const Value* operand) {
    const auto* source = dyn_cast<Instruction>(operand);
    return !source || source == phi ||
           !is_contained({step.getParent(), phi->getParent()}, source->getParent());
  });
}

std::optional<std::string> unrollPragma(const Loop& loop) {
  if (getBooleanLoopAttribute(&loop, "llvm.loop.unroll.disable")) return "#pragma unroll 1";
  if (const auto count = getOptionalIntLoopAttribute(&loop, "llvm.loop.unroll.count")) {
    return formatted("#pragma unroll {}", *count);
  }
  if (getBooleanLoopAttribute(&loop, "llvm.loop.unroll.enable") ||
      getBooleanLoopAttribute(&loop, "llvm.loop.unroll.full")) {
    return "#pragma unroll";
  }
  return std::nullopt;
}

// Each block is printed once: inside the branch to it if that is the only one, otherwise after its
// immediate dominator, or after the loop that it leaves.
class BodyPrinter {
 public:
  BodyPrinter(Function& kernel, ExpressionPrinter& expressions, Names& names)
      : kernel_(&kernel),
        expressions_(&expressions),
        names_(&names),
        contraction_(kernel),
        tree_(kernel),
        loops_(tree_) {}

  Lines print() {
    for (BasicBlock* block : ReversePostOrderTraversal<Function*>(kernel_)) {
      place(block);
      printStatements(*block);
    }
    Lines body;
    printTree(&kernel_->getEntryBlock(), {}, body);
    Lines lines = hoisted_;
    for (const std::string& line : body) {
      const StringRef text = StringRef(line).ltrim();
      if (!text.ends_with(":;") || jumpedTo_.contains(text.drop_back(2).str())) {
        lines.push_back(line);
      }
    }
    return lines;
  }

 private:
  void place(BasicBlock* block) {
    labels_[block] = names_->fresh("label");
    if (block->isEntryBlock()) return;
    BasicBlock* dominator = tree_.getNode(block)->getIDom()->getBlock();
    const Loop* left = nullptr;
    for (const Loop* loop = loops_.getLoopFor(dominator); loop && !loop->contains(block);
         loop = loop->getParentLoop()) {
      left = loop;
    }
    const auto isForward = [&](BasicBlock* from) { return !tree_.dominates(block, from); };
    if (left) {
      afterLoop_[left->getHeader()].push_back(block);
    } else if (count_if(predecessors(block), isForward) > 1) {
      afterBlock_[dominator].push_back(block);
    } else {
      inlined_.insert(block);
    }
  }

  bool usedOutsideItsLoop(const Instruction& instruction) const {
    const Loop* loop = loops_.getLoopFor(instruction.getParent());
    return loop && any_of(instruction.uses(), [&](const Use& use) {
             const auto* user = cast<Instruction>(use.getUser());
             const auto* phi = dyn_cast<PHINode>(user);
             return !loop->contains(phi ? phi->getIncomingBlock(use) : user->getParent());
           });
  }

  std::string declare(const Instruction& instruction, const std::string& type, bool hoist) {
    std::string name = names_->fresh(instruction.getName());
    expressions_->bind(&instruction, {name, type});
    if (!hoist) return type + " " + name;
    hoisted_.push_back(formatted("{} {};", type, name));
    return name;
  }

  std::string phiType(const PHINode& phi) const {
    for (const auto [block, value] : zip(phi.blocks(), phi.incoming_values())) {
      const bool printed = block != phi.getParent() && statements_.contains(block);
      if (printed && !isa<Constant>(value)) return expressions_->valueOf(value).type;
    }
    const bool isSigned = any_of(phi.incoming_values(), [](const Value* value) {
      const auto* step = dyn_cast<OverflowingBinaryOperator>(value);
      return step && step->hasNoSignedWrap();
    });
    return cType(phi.getType(), isSigned ? Sign::Signed : Sign::Unsigned);
  }

  // Folded into its user, it would come under that one's pragma.
  bool feedsPragma(const Instruction& instruction) const {
    return contraction_.of(*instruction.user_back()) != nullptr;
  }

  void printStatements(BasicBlock& block) {
    Lines lines;
    for (const Instruction& instruction : block) {
      if (isa<AllocaInst>(instruction) || instruction.isTerminator()) continue;
      if (instruction.getType()->isTargetExtTy() && !isa<CallInst>(instruction)) {
        refuseToPrint("a choice between images, samplers or events");
      }
      if (const auto* phi = dyn_cast<PHINode>(&instruction)) {
        declare(*phi, phiType(*phi), true);
        continue;
      }
      const Expression value = expressions_->compute(cast<Operator>(instruction));
      if (const char* setting = contraction_.of(instruction)) {
        append(lines,
               {"{", formatted("  #pragma OPENCL FP_CONTRACT {}", setting),
                formatted("  {} = {};", declare(instruction, value.type, true), value.text), "}"});
      } else if (instruction.getType()->isTargetExtTy() || stepsItsPhi(instruction) ||
                 ((value.text.size() <= kMaxFoldedLength || mustFold(instruction)) &&
                  canFold(instruction) && !feedsPragma(instruction))) {
        expressions_->bind(&instruction, value);
      } else if (instruction.use_empty()) {
        lines.push_back(value.text + ";");
      } else {
        lines.push_back(formatted("{} = {};",
                                  declare(instruction, value.type, usedOutsideItsLoop(instruction)),
                                  value.text));
      }
    }
    statements_[&block] = lines;
  }

  // The phis of a block take their values all at once.
  Lines printPhiCopies(BasicBlock* from, BasicBlock* to) {
    Lines saves;
    Lines copies;
    for (const PHINode& phi : to->phis()) {
      const Value* incoming = phi.getIncomingValueForBlock(from);
      if (incoming == &phi || isa<UndefValue>(incoming)) continue;
      const Expression variable = expressions_->valueOf(&phi);
      std::string value = expressions_->valueAs(incoming, variable.type).text;
      if (const auto* other = dyn_cast<PHINode>(incoming); other && other->getParent() == to) {
        const std::string saved = names_->fresh("previous");
        saves.push_back(formatted("{} {} = {};", variable.type, saved, value));
        value = saved;
      }
      copies.push_back(formatted("{} = {};", variable.text, value));
    }
    append(saves, copies);
    return saves;
  }

  Lines printJump(BasicBlock* from, BasicBlock* to, const Scope& scope) {
    Lines lines = printPhiCopies(from, to);
    if (inlined_.contains(to) && !tree_.dominates(to, from)) {
      printTree(to, scope, lines);
    } else if (to == scope.follow) {
      return lines;
    } else if (to == scope.loopHeader) {
      lines.emplace_back("continue;");
    } else if (to == scope.loopExit) {
      lines.emplace_back("break;");
    } else {
      jumpedTo_.insert(labels_[to]);
      lines.push_back(formatted("goto {};", labels_[to]));
    }
    return lines;
  }

  Lines printTerminator(BasicBlock* block, const Scope& scope) {
    Instruction* terminator = block->getTerminator();
    if (isa<ReturnInst, UnreachableInst>(terminator)) return {"return;"};
    if (auto* choice = dyn_cast<SwitchInst>(terminator)) {
      // As a chain of ifs, because a `break` inside a switch could not leave a loop.
      const Expression value = expressions_->valueOf(choice->getCondition());
      Lines lines;
      for (const auto& option : choice->cases()) {
        const std::string constant = expressions_->valueAs(option.getCaseValue(), value.type).text;
        lines.push_back(formatted("{}if ({} == {}) {{", lines.empty() ? "" : "} else ",
                                  value.operand(), constant));
        append(lines, printJump(block, option.getCaseSuccessor(), scope), "  ");
      }
      lines.emplace_back(lines.empty() ? "{" : "} else {");
      append(lines, printJump(block, choice->getDefaultDest(), scope), "  ");
      lines.emplace_back("}");
      return lines;
    }
    auto* branch = dyn_cast<BranchInst>(terminator);
    if (!branch) refuseToPrint(formatted("the instruction {}", terminator->getOpcodeName()));
    Lines first = printJump(block, branch->getSuccessor(0), scope);
    if (branch->isUnconditional()) return first;
    return conditional(expressions_->valueOf(branch->getCondition()), first,
                       printJump(block, branch->getSuccessor(1), scope));
  }

  static Scope before(ArrayRef<BasicBlock*> blocks, Scope scope) {
    if (!blocks.empty()) scope.follow = blocks.front();
    return scope;
  }

  void printSequence(ArrayRef<BasicBlock*> blocks, const Scope& scope, Lines& lines) {
    for (; !blocks.empty(); blocks = blocks.drop_front()) {
      printTree(blocks.front(), before(blocks.drop_front(), scope), lines);
    }
  }

  void printBlock(BasicBlock* block, const Scope& scope, Lines& lines) {
    const Blocks merges = afterBlock_.lookup(block);
    append(lines, statements_[block]);
    append(lines, printTerminator(block, before(merges, scope)));
    printSequence(merges, scope, lines);
  }

  Lines printLoop(BasicBlock* header, BasicBlock* exit) {
    Lines body;
    printBlock(header, {header, header, exit}, body);
    Lines lines{"for (;;) {"};
    const auto* test = dyn_cast<BranchInst>(header->getTerminator());
    if (test && test->isConditional() && statements_[header].empty() && body.size() >= 3 &&
        body[1] == "  break;" && body[2] == "}") {
      const Expression condition = expressions_->valueOf(test->getCondition());
      lines = {formatted("while ({}) {{",
                         test->getSuccessor(0) == exit ? condition.negated() : condition.text)};
      body.erase(body.begin(), body.begin() + 3);
    }
    append(lines, body, "  ");
    lines.emplace_back("}");
    return lines;
  }

  void printTree(BasicBlock* block, const Scope& scope, Lines& lines) {
    const bool isHeader = loops_.isLoopHeader(block);
    if (isHeader || !inlined_.contains(block)) lines.push_back(labels_[block] + ":;");
    if (!isHeader) {
      printBlock(block, scope, lines);
      return;
    }
    const Blocks exits = afterLoop_.lookup(block);
    if (const auto pragma = unrollPragma(*loops_.getLoopFor(block))) lines.push_back(*pragma);
    append(lines, printLoop(block, before(exits, scope).follow));
    printSequence(exits, scope, lines);
  }

  Function* kernel_;
  ExpressionPrinter* expressions_;
  Names* names_;
  Contraction contraction_;
  DominatorTree tree_;
  LoopInfo loops_;
  DenseSet<BasicBlock*> inlined_;
  DenseMap<BasicBlock*, Blocks> afterBlock_;
  DenseMap<BasicBlock*, Blocks> afterLoop_;
  DenseMap<BasicBlock*, Lines> statements_;
  DenseMap<BasicBlock*, std::string> labels_;
  std::set<std::string> jumpedTo_;
  Lines hoisted_;
};

}  // namespace

std::string Names::fresh(StringRef hint) {
  const auto inName = [](char character) { return isAlnum(character) || character == '_'; };
  StringRef stem = hint.ltrim("._0123456789").take_while(inName).rtrim("0123456789_");
  if (stem.empty()) stem = "t";
  return formatted("{}_{}", stem.str(), ++uses_[stem.str()]);
}

std::vector<std::string> printBody(Function& kernel, ExpressionPrinter& expressions, Names& names) {
  return BodyPrinter(kernel, expressions, names).print();
}

}  // namespace twofold::compiler
