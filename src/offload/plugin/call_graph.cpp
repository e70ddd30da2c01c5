#include "offload/plugin/call_graph.h"

#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

#include "manifest/embedded_kernel.h"

namespace twofold::plugin {
using namespace llvm;
namespace {

// None of these passes copies or merges a call: each barrier and each piece of group memory stays
// one.
void simplify(Function& function) {
  const std::unique_ptr<LLVMOpaquePassBuilderOptions, decltype(&LLVMDisposePassBuilderOptions)>
      options(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  cantFail(unwrap(
      LLVMRunPassesOnFunction(wrap(&function), "sroa,early-cse,sccp,dce", nullptr, options.get())));
  removeUnreachableBlocks(function);
}

Function* calleeOf(const CallBase& call) {
  return dyn_cast<Function>(call.getCalledOperand()->stripPointerCastsAndAliases());
}

std::vector<CallBase*> callsIn(Function& function) {
  std::vector<CallBase*> calls;
  for (Instruction& instruction : instructions(function)) {
    if (auto* call = dyn_cast<CallBase>(&instruction)) calls.push_back(call);
  }
  return calls;
}

bool endsTheProgram(StringRef name) {
  return name == "abort" || name == "__assert_fail" || name.contains("__glibcxx_assert_fail");
}

bool throws(StringRef name) {
  return is_contained({"__cxa_allocate_exception", "__cxa_throw", "__cxa_rethrow"}, name) ||
         name.contains("__throw_");
}

bool isBuiltIn(StringRef name) {
  return is_contained(kBuiltIns, name) || embedded_kernel::isMathFunction(name);
}

// The callee is read from a table whose address is read from the object.
bool isVirtual(const CallBase& call) {
  const auto* slot = dyn_cast<LoadInst>(call.getCalledOperand());
  const auto* table =
      slot ? dyn_cast<LoadInst>(slot->getPointerOperand()->stripInBoundsOffsets()) : nullptr;
  return table && is_contained(call.args(), table->getPointerOperand());
}

std::string obstacleInGlobal(const GlobalValue& global) {
  const std::string name = "'" + readableName(global) + "'";
  if (global.getName().starts_with("_ZTV")) return "makes an object with virtual functions";
  const auto* variable = dyn_cast<GlobalVariable>(&global);
  if (!variable) return "takes a function pointer to " + name;
  if (!variable->isConstant())
    return "uses the variable " + name + ", which lies on the host; capture its value";
  if (!variable->hasInitializer())
    return "uses the constant " + name + ", which is not defined in this file";
  return "";
}

std::string obstacleInIntrinsic(const Function& intrinsic) {
  const StringRef name = intrinsic.getName();
  if (name.starts_with("llvm.stacksave")) return "has an array whose size is not constant";
  const bool isForHost = intrinsic.isTargetIntrinsic() || name.starts_with("llvm.instrprof") ||
                         name.starts_with("llvm.experimental.constrained") ||
                         name.contains("address.") || name.contains("cyclecounter");
  return isForHost ? "uses " + name.str() + ", which only the CPU has" : "";
}

}  // namespace

std::vector<CallBase*> callsTo(StringRef name, Function& function) {
  std::vector<CallBase*> calls = callsIn(function);
  std::erase_if(calls, [&](CallBase* call) { return call->getCalledOperand()->getName() != name; });
  return calls;
}

void collectGlobals(Value& value, SetVector<GlobalValue*>& globals) {
  if (auto* global = dyn_cast<GlobalValue>(&value)) {
    auto* variable = dyn_cast<GlobalVariable>(global);
    if (globals.insert(global) && variable && variable->hasInitializer())
      collectGlobals(*variable->getInitializer(), globals);
  } else if (auto* constant = dyn_cast<Constant>(&value)) {
    for (Value* part : constant->operands()) collectGlobals(*part, globals);
  }
}

std::string readableName(const Value& value) {
  constexpr size_t kLongest = 160;
  std::string name = demangle(value.getName());
  if (name.size() <= kLongest) return name;
  return name.substr(0, kLongest / 2) + "..." + name.substr(name.size() - kLongest / 2);
}

CallGraphCopier::~CallGraphCopier() {
  for (Function* function : made_) function->dropAllReferences();
  for (Function* function : made_) function->eraseFromParent();
}

Function& CallGraphCopier::copy(Function& root) {
  chain_.clear();
  ValueToValueMapTy values;
  return *CloneFunction(&flattened(root), values);
}

void CallGraphCopier::prepare(Function& copy) const {
  copy.setLinkage(GlobalValue::InternalLinkage);
  copy.setComdat(nullptr);
  copy.removeFnAttr(Attribute::OptimizeNone);
  copy.removeFnAttr(Attribute::NoInline);
  for (CallBase* call : callsIn(copy)) {
    const Function* callee = calleeOf(*call);
    const StringRef name = callee ? callee->getName() : "";
    if (name == "twofoldOnGpu" || (name == "twofoldScoped" && target_ == Target::Cpu)) {
      call->replaceAllUsesWith(call->arg_empty()
                                   ? ConstantInt::getBool(call->getType(), target_ == Target::Gpu)
                                   : call->getArgOperand(0));
      call->eraseFromParent();
    } else if (name == "memcmp" || name == "strlen") {
      call->setCalledFunction(
          copy.getParent()->getFunction(name == "memcmp" ? "twofoldMemcmp" : "twofoldStrlen"));
    } else if (embedded_kernel::isMathFunction(name) && callee->isDeclaration() &&
               none_of(call->args(),
                       [](Value* value) { return value->getType()->isPointerTy(); })) {
      // A kernel has no errno, and setting it would keep the CPU's loop from being vectorised.
      call->setDoesNotAccessMemory();
    } else if (auto* invoke = dyn_cast<InvokeInst>(call); invoke && target_ == Target::Gpu) {
      // Whatever throws is refused, so no handler can run.
      changeToCall(invoke);
    }
  }
  if (target_ == Target::Gpu) {
    for (CallBase* call : callsIn(copy)) {
      if (!endsTheProgram(call->getCalledOperand()->getName())) continue;
      CallInst::Create(Intrinsic::getOrInsertDeclaration(copy.getParent(), Intrinsic::trap), "",
                       call->getIterator());
      call->eraseFromParent();
    }
  }
  simplify(copy);
}

bool CallGraphCopier::canInline(const CallBase& call, const Function& callee) const {
  if (callee.isDeclaration() || callee.isVarArg() ||
      callee.getFunctionType() != call.getFunctionType() ||
      any_of(chain_, [&](const Frame& frame) { return frame.function == &callee; })) {
    return false;
  }
  return target_ == Target::Gpu || callee.getFnAttribute("target-features") ==
                                       call.getFunction()->getFnAttribute("target-features");
}

Function& CallGraphCopier::flattened(Function& original) {
  if (Function* known = finished_.lookup(&original)) return *known;
  ValueToValueMapTy values;
  Function& copy = *made_.emplace_back(CloneFunction(&original, values));
  prepare(copy);
  chain_.push_back({&original, {}});

  std::vector<std::pair<CallBase*, Function*>> inlined;
  for (Instruction& instruction : instructions(copy)) {
    if (instruction.getDebugLoc()) chain_.back().place = instruction.getDebugLoc();
    if (target_ == Target::Gpu) {
      if (const std::string obstacle = obstacleIn(instruction); !obstacle.empty()) refuse(obstacle);
    }
    auto* call = dyn_cast<CallBase>(&instruction);
    Function* callee = call ? calleeOf(*call) : nullptr;
    if (callee && canInline(*call, *callee) && callsTo("twofoldKernel", *callee).empty())
      inlined.emplace_back(call, &flattened(*callee));
  }
  for (const auto& [call, callee] : inlined) {
    Value* before = call->getCalledOperand();
    call->setCalledOperand(callee);
    InlineFunctionInfo info;
    const InlineResult result = InlineFunction(*call, info, /*MergeAttributes=*/true);
    if (result.isSuccess()) continue;
    call->setCalledOperand(before);
    if (target_ == Target::Gpu)
      refuse("calls '" + readableName(*before) + "': " + result.getFailureReason());
  }
  if (!inlined.empty()) simplify(copy);
  chain_.pop_back();
  return *(finished_[&original] = &copy);
}

std::string CallGraphCopier::obstacleInCall(const CallBase& call) const {
  if (call.isInlineAsm()) return "holds inline assembly";
  const Function* callee = calleeOf(call);
  if (!callee) return isVirtual(call) ? "makes a virtual call" : "calls through a function pointer";
  if (callee->isIntrinsic()) return obstacleInIntrinsic(*callee);
  const std::string name = "'" + readableName(*callee) + "'";
  if (throws(callee->getName())) return "throws an exception";
  if (callee->getName() == "twofoldKernel" ||
      !callsTo("twofoldKernel", const_cast<Function&>(*callee)).empty())
    return "launches a kernel";
  if (callee->isDeclaration())
    return isBuiltIn(callee->getName()) ? ""
                                        : "calls " + name + ", which is not defined in this file";
  if (canInline(call, *callee)) return "";
  return "calls " + name + (callee->isVarArg() ? ", which is variadic" : " recursively");
}

std::string CallGraphCopier::obstacleIn(Instruction& instruction) const {
  const auto* call = dyn_cast<CallBase>(&instruction);
  if (call) {
    if (std::string obstacle = obstacleInCall(*call); !obstacle.empty()) return obstacle;
  }
  if (const auto* variable = dyn_cast<AllocaInst>(&instruction);
      variable && !variable->isStaticAlloca())
    return "has an array whose size is not constant";
  SetVector<GlobalValue*> globals;
  for (const Use& operand : instruction.operands()) {
    const Type* type = operand->getType();
    if (type->isX86_FP80Ty() || type->isFP128Ty()) return "uses long double";
    if (!call || !call->isCallee(&operand)) collectGlobals(*operand, globals);
  }
  for (const GlobalValue* global : globals) {
    if (std::string obstacle = obstacleInGlobal(*global); !obstacle.empty()) return obstacle;
  }
  return "";
}

void CallGraphCopier::refuse(const std::string& obstacle) const {
  std::string text = "a kernel " + obstacle;
  // The first frame is Twofold's own.
  for (size_t index = chain_.size(); index-- > 1;) {
    const auto& [function, place] = chain_[index];
    text += index + 1 == chain_.size() ? "\n  in " : "\n  called from ";
    text += index == 1 ? "the kernel" : readableName(*function);
    if (place) text += " at " + place->getFilename().str() + ":" + std::to_string(place.getLine());
  }
  throw Unsupported(text, chain_[std::min<size_t>(1, chain_.size() - 1)].place);
}

}  // namespace twofold::plugin
