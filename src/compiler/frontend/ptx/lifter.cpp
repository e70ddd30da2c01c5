#include "compiler/frontend/ptx/lifter.h"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "compiler/frontend/ptx/pass_through.h"
#include "compiler/ir/builder.h"
#include "compiler/refusal.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

using Kind = ptx::Operand::Kind;

constexpr size_t kMaxInstructions = 500'000;
constexpr unsigned kMaxCallDepth = 64;
// Kernels count on dynamic shared memory starting where the banks do, or the layouts of wgmma.
constexpr uint64_t kBankRowBytes = 128;
constexpr uint64_t kSwizzleBytes = 1024;
constexpr ptx::Type kPredicate{ptx::Type::Kind::Predicate, 1, "pred"};

// vprintf and __assertfail, called as the ABI says. Operand N is argument N.
std::string outputCallText(const ptx::Function& callee) {
  std::string text = "{";
  std::vector<std::string> names;
  for (const auto [index, parameter] : enumerate(callee.parameters)) {
    names.push_back(formatted("argument{}", index));
    text += formatted(" .param .b{0} {1}; st.param.b{0} [{1}], ${2};", parameter.type.bits,
                      names.back(), index);
  }
  const char* result = callee.results.empty() ? " call" : " .param .b32 result; call (result),";
  return formatted("{}{} {}, ({}); }}", text, result, callee.name, join(names, ", "));
}

class Lifter {
 public:
  Lifter(const ptx::Module& source, const LiftOptions& options, Function& kernel)
      : context_{&source, options.fileName, &kernel, Builder(kernel.getContext()),
                 ModuleVariables(*kernel.getParent(), options.copiesVariables)},
        builder_(context_.builder),
        keepsConstantBank_(options.copiesVariables) {}

  void run(const ptx::Function& kernel) {
    BasicBlock* variables = newBlock();
    builder_.SetInsertPoint(variables);
    continueIn(newBlock());
    Frame frame(kernel);
    liftBody(frame);
    context_.variables.alignDynamicMemory(Align(usesSwizzles_ ? kSwizzleBytes : kBankRowBytes));
    EliminateUnreachableBlocks(*context_.kernel);
    if (allocatesOnStack(*context_.kernel)) freeStackAtExits(*variables->getSingleSuccessor());
  }

 private:
  BasicBlock* newBlock() { return BasicBlock::Create(builder_.getContext(), "", context_.kernel); }

  Value* saveStack() { return emitPtx(builder_, "stacksave.u64 #0", builder_.getInt64Ty(), {}); }
  void restoreStack(Value* saved) { emitPtx(builder_, "stackrestore.u64 $0", {}, saved); }

  // The thread may go on with another block.
  void freeStackAtExits(BasicBlock& start) {
    builder_.SetInsertPoint(start.getFirstInsertionPt());
    Value* saved = saveStack();
    for (BasicBlock& block : *context_.kernel) {
      if (!isa<ReturnInst>(block.getTerminator())) continue;
      builder_.SetInsertPoint(block.getTerminator());
      restoreStack(saved);
    }
  }

  // Blocks end up in the order of the source, which the assembler's choices depend on.
  void startBlock(BasicBlock* block) {
    block->moveAfter(builder_.GetInsertBlock());
    builder_.SetInsertPoint(block);
  }

  void continueIn(BasicBlock* block) {
    builder_.CreateBr(block);
    startBlock(block);
  }

  void leave(BasicBlock* target) {
    if (target) {
      builder_.CreateBr(target);
    } else {
      builder_.CreateRetVoid();
    }
    startBlock(newBlock());
  }

  void liftBody(Frame& frame) {
    const ptx::Function& function = *frame.function;
    size_ += function.instructions.size() + 1;
    if (size_ > kMaxInstructions) {
      throw Refusal(formatted("it has more than {} instructions once inlined", kMaxInstructions));
    }
    createBlocks(frame);
    const auto* pragma = function.pragmas.data();
    for (uint32_t index = 0; index <= function.instructions.size(); ++index) {
      if (const auto block = frame.blocks.find(index); block != frame.blocks.end())
        continueIn(block->second);
      for (; pragma != std::to_address(function.pragmas.end()) && pragma->instruction <= index;
           ++pragma) {
        if (pragma->text == "nounroll") emitPtx(builder_, ".pragma \"nounroll\"", {}, {});
      }
      if (index < function.instructions.size()) liftLocated(frame, function.instructions[index]);
    }
    leave(frame.continuation);
    builder_.CreateUnreachable();
  }

  // Only for the labels that a branch names: debug information has many more.
  void createBlocks(Frame& frame) {
    for (const ptx::Instruction& instruction : frame.function->instructions) {
      if (instruction.opcode != "bra" && instruction.opcode != "brx") continue;
      for (const uint32_t target : targetsOf(frame, instruction)) {
        if (!frame.blocks.contains(target)) frame.blocks[target] = newBlock();
      }
    }
  }

  SmallVector<uint32_t> targetsOf(Frame& frame, const ptx::Instruction& branch) {
    const Operands operands(context_, frame, branch);
    ArrayRef<std::string> labels = operands[0].name;
    if (branch.opcode == "brx") {
      const auto* list = frame.function->findBranchTargets(operands[1].name, branch.scope);
      if (!list) operands.fail(formatted("'{}' is not a list of labels", operands[1].name));
      labels = *list;
    }
    return map_to_vector(labels, [&](const std::string& label) {
      const auto target = frame.function->findLabel(label, branch.scope);
      if (!target) operands.fail(formatted("'{}' is not a label", label));
      return *target;
    });
  }

  void liftLocated(Frame& frame, const ptx::Instruction& instruction) {
    const SourcePlace outer = place_;
    const auto file = context_.source->files.find(instruction.source.file);
    if (file != context_.source->files.end() && instruction.source.line != 0)
      place_ = {instruction.source, file->second};
    try {
      lift(frame, instruction);
    } catch (Refusal& refusal) {
      if (refusal.location.empty()) refusal.location = place_.describe();
      throw;
    }
    place_ = outer;
  }

  /// Branches on the instruction's guard, if it has one.
  void branch(const Operands& operands, const ptx::Instruction& instruction, BasicBlock* ifTrue,
              BasicBlock* ifFalse) {
    if (!instruction.guard) {
      builder_.CreateBr(ifTrue);
      return;
    }
    if (instruction.guard->negated) std::swap(ifTrue, ifFalse);
    Value* guard = load(builder_, operands.registerOf(*instruction.guard));
    if (!guard->getType()->isIntegerTy(1)) operands.fail("a guard must be a predicate");
    builder_.CreateCondBr(guard, ifTrue, ifFalse);
  }

  void guarded(const Operands& operands, const ptx::Instruction& instruction,
               function_ref<void()> body) {
    if (!instruction.guard) return body();
    BasicBlock* then = newBlock();
    BasicBlock* next = newBlock();
    branch(operands, instruction, then, next);
    startBlock(then);
    body();
    continueIn(next);
  }

  void lift(Frame& frame, const ptx::Instruction& instruction) {
    const Operands operands(context_, frame, instruction);
    const std::string& opcode = instruction.opcode;
    if (opcode == "bra") {
      BasicBlock* next = newBlock();
      branch(operands, instruction, frame.blocks.at(targetsOf(frame, instruction)[0]), next);
      return startBlock(next);
    }
    // The next kernel must not start before this one has been checked.
    if (opcode == "griddepcontrol" && instruction.has("launch_dependents")) return;
    if (const auto lifting = meaningOf(frame, operands, instruction)) {
      return guarded(operands, instruction,
                     [&] { (this->*lifting)(frame, operands, instruction); });
    }
    usesSwizzles_ |= opcode == "wgmma";
    std::optional<ptx::Instruction> changed = inOtherSpace(frame, operands, instruction);
    if (isProductOnlyPassedOn(frame, operands, instruction)) {
      changed = instruction;
      changed->modifiers.insert(changed->modifiers.begin(), "rn");
    }
    PassThrough passed(builder_, operands, changed ? *changed : instruction);
    guarded(operands, instruction, [&] { setSourcePlace(*passed.emit(), place_); });
  }

  using Lifting = void (Lifter::*)(Frame&, const Operands&, const ptx::Instruction&);

  /// Null for an instruction that passes through.
  static Lifting meaningOf(const Frame& frame, const Operands& operands,
                           const ptx::Instruction& instruction) {
    const StringRef opcode = instruction.opcode;
    const std::vector<std::string>& modifiers = instruction.modifiers;
    if (is_contained({"ret", "exit", "trap"}, opcode)) return &Lifter::liftEnd;
    if (opcode == "brx") return &Lifter::liftSwitch;
    if (opcode == "call") return &Lifter::liftCall;
    if (opcode == "alloca") return &Lifter::liftAllocation;
    if (opcode == "mov" && modifiers.size() == 1 && ptx::typeNamed(modifiers[0]) &&
        operands[0].kind != Kind::Vector && operands[1].kind != Kind::Vector) {
      return &Lifter::liftMove;
    }
    if (is_contained({"add", "sub", "and", "or", "selp"}, opcode) && modifiers.size() == 1 &&
        is_contained({"s64", "u64", "b64"}, modifiers[0])) {
      return &Lifter::liftAddressArithmetic;
    }
    if ((opcode == "bar" || opcode == "barrier") && instruction.has("sync") &&
        !instruction.has("warp") && instruction.operands.size() == 1 &&
        operands[0].kind == Kind::Integer && operands[0].value == 0) {
      return &Lifter::liftBarrier;
    }
    if ((opcode == "ld" || opcode == "st") && instruction.space() == ptx::Space::Parameter &&
        !isInLocalMemory(frame, operands, instruction)) {
      return &Lifter::liftParameterAccess;
    }
    return nullptr;
  }

  static const ptx::Operand& placeOf(const Operands& operands, const ptx::Instruction& access) {
    const ptx::Operand& address = operands[access.opcode == "ld" ? 1 : 0];
    if (address.kind != Kind::Address) operands.fail("expected an address");
    return address.elements[0];
  }

  static bool isInLocalMemory(const Frame& frame, const Operands& operands,
                              const ptx::Instruction& access) {
    if (frame.addressed.empty()) return false;
    const auto base = operands.find(placeOf(operands, access));
    return base && (base->variable->space == ptx::Space::Register ||
                    frame.addressed.contains(base->variable));
  }

  // The call kept it from fusing with a sum on the other side, and inlining must not change that.
  static bool isProductOnlyPassedOn(const Frame& frame, const Operands& operands,
                                    const ptx::Instruction& instruction) {
    if (instruction.opcode != "mul" || (!instruction.has("f32") && !instruction.has("f64")) ||
        any_of(instruction.modifiers,
               [](const std::string& each) { return each.starts_with('r'); })) {
      return false;
    }
    const auto product = operands.find(operands[0]);
    return product && frame.onlyPassedOn.contains(*product);
  }

  /// The instruction for the space that its memory has moved to, if it has.
  std::optional<ptx::Instruction> inOtherSpace(const Frame& frame, const Operands& operands,
                                               const ptx::Instruction& instruction) const {
    const ptx::Space space = instruction.space();
    const bool toGlobal = space == ptx::Space::Constant && !keepsConstantBank_;
    const bool toLocal =
        space == ptx::Space::Parameter && !frame.addressed.empty() &&
        (instruction.opcode == "cvta" || isInLocalMemory(frame, operands, instruction));
    if (!toGlobal && !toLocal) return std::nullopt;
    if (instruction.opcode == "isspacep")
      throw Refusal("it tests for constant memory, which protection moves");
    ptx::Instruction moved = instruction;
    const auto modifier = find_if(
        moved.modifiers, [](const std::string& each) { return ptx::spaceNamed(each).has_value(); });
    *modifier = toGlobal ? "global" : "local";
    if (toGlobal && moved.opcode == "ld") moved.modifiers.insert(modifier + 1, "nc");
    return moved;
  }

  static ptx::Type typeOf(const Operands& operands, const ptx::Instruction& instruction) {
    const std::vector<ptx::Type> types = instruction.types();
    if (types.empty()) operands.fail(formatted("{} needs a type", instruction.mnemonic()));
    return types.back();
  }

  void liftEnd(Frame& frame, const Operands& /*operands*/, const ptx::Instruction& instruction) {
    if (instruction.opcode == "trap") emitOutput("trap", {});
    leave(instruction.opcode == "ret" ? frame.continuation : nullptr);
  }

  void liftSwitch(Frame& frame, const Operands& operands, const ptx::Instruction& instruction) {
    const SmallVector<uint32_t> targets = targetsOf(frame, instruction);
    SwitchInst* choice = builder_.CreateSwitch(operands.read(operands[0], *ptx::typeNamed("u32")),
                                               frame.blocks.at(targets[0]));
    for (uint32_t index = 1; index < targets.size(); ++index) {
      choice->addCase(builder_.getInt32(index), frame.blocks.at(targets[index]));
    }
    startBlock(newBlock());
  }

  void liftMove(Frame& frame, const Operands& operands, const ptx::Instruction& instruction) {
    Value* value = operands.read(operands[1], typeOf(operands, instruction));
    if (isClock(operands[1].name)) setSourcePlace(*cast<Instruction>(value), place_);
    const auto destination = operands.find(operands[0]);
    if (destination && frame.asynchronous.contains(*destination)) value = emitMove(builder_, value);
    operands.write(operands[0], value);
  }

  void liftAddressArithmetic(Frame& /*frame*/, const Operands& operands,
                             const ptx::Instruction& instruction) {
    const ptx::Type type = typeOf(operands, instruction);
    Value* left = operands.read(operands[1], type);
    Value* right = operands.read(operands[2], type);
    if (instruction.opcode == "selp") {
      return operands.write(
          operands[0], builder_.CreateSelect(operands.read(operands[3], kPredicate), left, right));
    }
    const auto operation = StringSwitch<Instruction::BinaryOps>(instruction.opcode)
                               .Case("add", Instruction::Add)
                               .Case("sub", Instruction::Sub)
                               .Case("and", Instruction::And)
                               .Default(Instruction::Or);
    operands.write(operands[0], builder_.CreateBinOp(operation, left, right));
  }

  // Like all local memory, it reads as 0 until it is written.
  void liftAllocation(Frame& /*frame*/, const Operands& operands,
                      const ptx::Instruction& instruction) {
    Value* bytes = builder_.CreateZExt(operands.read(operands[1], typeOf(operands, instruction)),
                                       builder_.getInt64Ty());
    CallInst* memory = PassThrough(builder_, operands, instruction).emit();
    Value* start = builder_.CreateZExt(memory, builder_.getInt64Ty());
    Instruction* end = builder_.CreateUnreachable();
    builder_.SetInsertPoint(end);
    emitFor(builder_, builder_.getInt64(0), bytes, builder_.getInt64(1), [&](Value* index) {
      emitPtx(builder_, "st.local.b8 [$0], 0", {}, builder_.CreateAdd(start, index));
    });
    builder_.SetInsertPoint(end->getParent());
    end->eraseFromParent();
  }

  void liftBarrier(Frame& /*frame*/, const Operands& /*operands*/,
                   const ptx::Instruction& instruction) {
    const bool aligned = instruction.opcode == "bar" || instruction.has("aligned");
    emit(builder_, Primitive::Barrier, aligned ? kLocalFence : kLocalFence | kLanesMayArriveApart);
  }

  void liftParameterAccess(Frame& frame, const Operands& operands,
                           const ptx::Instruction& instruction) {
    const bool loads = instruction.opcode == "ld";
    const ptx::Type type = typeOf(operands, instruction);
    const ptx::Operand& place = placeOf(operands, instruction);
    const auto base = operands.find(place);
    if (!base) operands.fail(formatted("'{}' is not declared", place.name));
    const bool ofKernel =
        base->variable->space != ptx::Space::Parameter ||
        (!frame.caller && any_of(frame.function->parameters, [&](const ptx::Variable& each) {
          return &each == base->variable;
        }));
    if (ofKernel && !loads) throw Refusal("it writes to a parameter through an address");
    Value* address = ofKernel ? operands.readName(place, 64) : nullptr;
    auto offset = static_cast<uint64_t>(place.value);
    for (const ptx::Operand& lane : Operands::lanesOf(operands[loads ? 0 : 1])) {
      const auto at = static_cast<int64_t>(offset);
      offset += type.bits / 8;
      if (lane.kind == Kind::Sink) continue;
      if (ofKernel) {
        operands.write(lane, loadKernelParameter(address, at, type,
                                                 operands.registerOf(lane)->getAllocatedType()));
        continue;
      }
      const ParameterWords& words = operands.wordsOf(*base->variable);
      if (!words.holds(at, type.bits))
        operands.fail(formatted("this access does not fit '{}'", place.name));
      if (loads) {
        operands.write(lane, words.read(builder_, at, type.bits),
                       type.kind == ptx::Type::Kind::Signed);
      } else {
        words.write(builder_, at, operands.read(lane, type));
      }
    }
  }

  Value* loadKernelParameter(Value* address, int64_t offset, const ptx::Type& type, Type* result) {
    CallInst* call = emitPtx(builder_, formatted("ld.param.{} #0, [$0+{}]", type.name, offset),
                             result, address, PtxEffect::None);
    annotate({.instruction = call, .bytes = type.bits / 8, .displacement = offset});
    return call;
  }

  void emitOutput(const std::string& text, ArrayRef<Value*> arguments) {
    CallInst* call = emitPtx(builder_, text, {}, arguments);
    markOutput(*call);
    setSourcePlace(*call, place_);
  }

  const ptx::Function& calleeOf(const Frame& frame, const Operands& operands,
                                const ptx::Operand& target) const {
    if (operands.isRegister(target)) {
      throw Refusal("it calls through a function pointer or a virtual function; call it directly");
    }
    const ptx::Function* callee = context_.source->findFunction(target.name);
    if (!callee || callee->isKernel)
      operands.fail(formatted("'{}' is not a function", target.name));
    unsigned depth = 0;
    for (const Frame* active = &frame; active; active = active->caller) {
      if (active->function == callee || ++depth > kMaxCallDepth) {
        throw Refusal(
            formatted("its calls to {} are recursive; write a loop", demangle(callee->name)));
      }
    }
    return *callee;
  }

  /// Copies a call's argument or result between two frames.
  void copy(const Operands& from, const ptx::Operand& source, const Operands& to,
            const ptx::Operand& destination) {
    const auto wordsIn = [](const Operands& operands, const ptx::Operand& operand) {
      const auto binding = operands.find(operand);
      return binding && binding->variable->space == ptx::Space::Parameter
                 ? &operands.wordsOf(*binding->variable)
                 : nullptr;
    };
    const ParameterWords* read = wordsIn(from, source);
    const ParameterWords* written = wordsIn(to, destination);
    const auto binding = to.find(destination);
    if (!binding) to.fail("a result must go to a parameter or a register");
    if (!read || !written) {
      const ptx::Type& type = binding->variable->type;
      if ((read && !read->holds(0, type.bits)) || (written && !written->holds(0, type.bits)))
        to.fail("an argument has the wrong size");
      Value* value = read ? read->read(builder_, 0, type.bits) : from.read(source, type);
      return written ? written->write(builder_, 0, value) : to.write(destination, value);
    }
    const unsigned bits = std::min(read->wordBits(), written->wordBits());
    for (uint64_t offset = 0; offset < std::min(read->bytes(), written->bytes());
         offset += bits / 8) {
      written->write(builder_, offset, read->read(builder_, offset, bits));
    }
  }

  void spill(const Operands& operands, const ptx::Variable& parameter) {
    const ParameterWords& words = operands.wordsOf(parameter);
    const unsigned bits = words.wordBits();
    Value* address =
        builder_.CreatePtrToInt(operands.localMemoryOf(parameter), builder_.getInt64Ty());
    for (uint64_t offset = 0; offset < words.bytes(); offset += bits / 8) {
      CallInst* store = emitPtx(builder_, formatted("st.local.b{} [$0+{}], $1", bits, offset), {},
                                {address, words.read(builder_, offset, bits)});
      annotate({store, AccessKind::Write, 0, 1, 2, bits / 8, static_cast<int64_t>(offset)});
    }
  }

  static ptx::Operand named(const ptx::Variable& variable) {
    return {.kind = Kind::Name, .name = variable.name};
  }

  void liftCall(Frame& frame, const Operands& operands, const ptx::Instruction& instruction) {
    const size_t target = operands[0].kind == Kind::List ? 1 : 0;
    const ptx::Function& callee = calleeOf(frame, operands, operands[target]);
    ArrayRef<ptx::Operand> results;
    ArrayRef<ptx::Operand> arguments;
    if (target == 1) results = operands[0].elements;
    if (instruction.operands.size() > target + 1) arguments = operands[target + 1].elements;
    if (arguments.size() != callee.parameters.size() || results.size() > callee.results.size()) {
      operands.fail(formatted("this call does not match '{}'", callee.name));
    }
    Frame inner(callee, &frame);
    // Outside every scope of the callee, where only its parameters and results have names.
    const ptx::Instruction outside{.scope = static_cast<uint32_t>(callee.scopes.size()),
                                   .position = instruction.position};
    const Operands inside(context_, inner, outside);
    for (const auto [argument, parameter] : zip(arguments, callee.parameters)) {
      copy(operands, argument, inside, named(parameter));
      if (inner.addressed.contains(&parameter)) spill(inside, parameter);
    }
    if (callee.defined) {
      if (any_of(callee.results,
                 [&](const ptx::Variable& result) { return inner.addressed.contains(&result); })) {
        throw Refusal(formatted("{} takes the address of its result", demangle(callee.name)));
      }
      const bool allocates = any_of(callee.instructions, [](const ptx::Instruction& each) {
        return each.opcode == "alloca";
      });
      Value* stack = allocates ? saveStack() : nullptr;
      inner.continuation = newBlock();
      liftBody(inner);
      startBlock(inner.continuation);
      if (stack) restoreStack(stack);
    } else {
      liftOutput(inside, callee);
    }
    for (const auto [result, formal] : zip(results, callee.results))
      copy(inside, named(formal), operands, result);
  }

  // The result stays 0: the shadow, which prints nothing, must get the same.
  void liftOutput(const Operands& inside, const ptx::Function& callee) {
    if (callee.name != "vprintf" && callee.name != "__assertfail")
      throw Refusal(whyNotCallable(callee.name));
    emitOutput(outputCallText(callee),
               map_to_vector(callee.parameters, [&](const ptx::Variable& parameter) {
                 const ParameterWords& words = inside.wordsOf(parameter);
                 if (!words.holds(0, parameter.type.bits))
                   inside.fail(formatted("'{}' is declared wrongly", callee.name));
                 return words.read(builder_, 0, parameter.type.bits);
               }));
    if (callee.name == "__assertfail") leave(nullptr);
  }

  LiftContext context_;
  Builder& builder_;
  bool keepsConstantBank_;
  bool usesSwizzles_ = false;
  size_t size_ = 0;
  SourcePlace place_;
};

}  // namespace

bool allocatesOnStack(const Function& kernel) {
  return any_of(instructions(kernel),
                [](const Instruction& each) { return ptxOpcodeOf(each) == "alloca"; });
}

Function& liftKernel(const ptx::Module& source, const ptx::Function& kernel,
                     const LiftOptions& options, Module& module) {
  if (source.addressBits != 64) throw Refusal("it uses 32-bit addresses; compile it with -m64");
  for (const auto& [directive, values] : kernel.directives) {
    if (!is_contained(
            {"maxntid", "reqntid", "minnctapersm", "maxnreg", "maxnctapersm", "maxclusterrank"},
            directive)) {
      throw Refusal(
          StringRef(directive).contains("cluster")
              ? formatted("it uses thread block clusters, which placement would split (.{})",
                          directive)
              : formatted("Twofold does not know the directive .{}", directive));
    }
  }
  module.setDataLayout("e-p3:32:32-i64:64-i128:128-n16:32:64");
  LLVMContext& context = module.getContext();
  const SmallVector<Type*> types(kernel.parameters.size(),
                                 PointerType::get(context, kParameterSpace));
  Function& lifted = *Function::Create(FunctionType::get(Type::getVoidTy(context), types, false),
                                       GlobalValue::ExternalLinkage, kernel.name, module);
  for (const ptx::Variable& parameter : kernel.parameters) {
    if (parameter.type.kind == ptx::Type::Kind::Opaque ||
        parameter.space != ptx::Space::Parameter) {
      throw Refusal(
          formatted("Twofold does not know the kind of its parameter {}", parameter.name));
    }
  }
  Lifter(source, options, lifted).run(kernel);
  return lifted;
}

}  // namespace twofold::compiler
