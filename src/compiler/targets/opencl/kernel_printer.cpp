#include "compiler/targets/opencl/kernel_printer.h"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "compiler/frontend/opencl_builtin.h"
#include "compiler/ir/builder.h"
#include "compiler/targets/opencl/body_printer.h"
#include "compiler/targets/opencl/contraction.h"
#include "compiler/targets/opencl/prelude.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

std::string argumentNote(const Argument& argument, const char* kind) {
  const MDNode* notes = argument.getParent()->getMetadata(kind);
  if (!notes || argument.getArgNo() >= notes->getNumOperands()) return "";
  return cast<MDString>(notes->getOperand(argument.getArgNo()))->getString().str();
}

std::string attributes(const Function& kernel) {
  std::string text;
  for (const char* name : {"reqd_work_group_size", "intel_reqd_sub_group_size"}) {
    const MDNode* node = kernel.getMetadata(name);
    if (!node) continue;
    std::vector<std::string> numbers;
    for (const MDOperand& operand : node->operands()) {
      numbers.push_back(std::to_string(mdconst::extract<ConstantInt>(operand)->getZExtValue()));
    }
    text += formatted(" __attribute__(({}({})))", name, join(numbers, ", "));
  }
  return kernel.getMetadata("reqd_work_group_size") ? text : text + " TWOFOLD_GROUP_SIZE";
}

// clang spells float4 as "float __attribute__((ext_vector_type(4)))".
Type* pointeeNamed(StringRef pointer, LLVMContext& context) {
  auto [scalar, lanes] = pointer.drop_back().split(" __attribute__((ext_vector_type(");
  lanes.consume_back(")))");
  Type* type = typeNamed((scalar + lanes).str(), context);
  const auto* vector = dyn_cast_or_null<FixedVectorType>(type);
  // A structure may be called float5.
  return vector && !hasVectorOf(vector->getNumElements()) ? nullptr : type;
}

class KernelPrinter {
 public:
  KernelPrinter(Function& kernel, std::set<std::string>& declarations)
      : kernel_(&kernel),
        declarations_(&declarations),
        expressions_(kernel.getDataLayout(), declarations) {}

  std::string print() {
    std::vector<std::string> parameters;
    for (const Argument& argument : kernel_->args()) parameters.push_back(declare(argument));
    std::vector<std::string> lines;
    if (const char* mode = Contraction(*kernel_).ofKernel()) {
      lines.push_back(formatted("#pragma OPENCL FP_CONTRACT {}", mode));
    }
    for (GlobalVariable& variable : kernel_->getParent()->globals()) {
      variable.removeDeadConstantUsers();
      if (variable.use_empty()) continue;
      if (variable.getAddressSpace() == kLocalSpace) {
        const StringRef name = variable.getName().substr(variable.getName().find('.') + 1);
        lines.push_back(formatted("__local {};", declareStorage(variable, names_.fresh(name))));
      } else {
        declareConstant(variable);
      }
    }
    for (const Instruction& instruction : instructions(*kernel_)) {
      if (const auto* variable = dyn_cast<AllocaInst>(&instruction)) {
        lines.push_back(declareStorage(*variable, names_.fresh(variable->getName()),
                                       variable->getAllocatedType(), variable->getAlign()) +
                        ";");
      }
    }
    append_range(lines, printBody(*kernel_, expressions_, names_));
    if (lines.back() == "return;") lines.pop_back();
    return formatted("\n__kernel{}\nvoid {}(\n    {}) {{\n  {}\n}}\n", attributes(*kernel_),
                     kernel_->getName().str(), join(parameters, ",\n    "), join(lines, "\n  "));
  }

 private:
  const DataLayout& layout() const { return kernel_->getDataLayout(); }

  uint64_t elementCount(Type* type) const {
    return layout().getTypeAllocSize(type) /
           layout().getTypeAllocSize(storageElement(type, layout()));
  }

  std::string arrayDeclarator(const std::string& name, Type* type, Align alignment) const {
    Type* element = storageElement(type, layout());
    const std::string aligned = alignment > layout().getABITypeAlign(element)
                                    ? formatted(" __attribute__((aligned({})))", alignment.value())
                                    : "";
    return formatted("{} {}[{}]{}", cType(element), name, std::max<uint64_t>(elementCount(type), 1),
                     aligned);
  }

  std::string declareStorage(const Value& variable, const std::string& name, Type* type,
                             Align alignment) {
    const unsigned space = variable.getType()->getPointerAddressSpace();
    expressions_.bind(&variable, {name, pointerType(space, cType(storageElement(type, layout())))});
    return arrayDeclarator(name, type, alignment);
  }

  std::string declareStorage(const GlobalVariable& variable, const std::string& name) {
    return declareStorage(variable, name, variable.getValueType(),
                          variable.getAlign().value_or(layout().getPreferredAlign(&variable)));
  }

  // As integers, whose literals are constant expressions for every driver.
  void declareConstant(GlobalVariable& variable) {
    if (variable.getAddressSpace() != kConstantSpace || !variable.hasInitializer()) {
      refuseToPrint("the variable " + variable.getName().str());
    }
    const uint64_t bytes = layout().getTypeAllocSize(variable.getValueType());
    const Align alignment = variable.getAlign().value_or(layout().getPreferredAlign(&variable));
    const uint64_t step = commonAlignment(std::min(alignment, Align(4)), bytes).value();
    Type* word = Type::getIntNTy(variable.getContext(), static_cast<unsigned>(8 * step));
    std::string values;
    for (uint64_t offset = 0; offset < bytes; offset += step) {
      const Constant* value =
          ConstantFoldLoadFromConst(variable.getInitializer(), word, APInt(64, offset), layout());
      if (!isa_and_nonnull<ConstantInt, UndefValue>(value)) {
        refuseToPrint("the pointers in the constant " + variable.getName().str());
      }
      const auto* number = dyn_cast<ConstantInt>(value);
      values += formatted("{}{},", offset / step % 8 == 0 ? "\n    " : " ",
                          number ? number->getSExtValue() : 0);
    }
    const std::string name = kernel_->getName().str() + "_" + names_.fresh(variable.getName());
    declarations_->insert(formatted(
        "__constant {} = {{{}}};",
        declareStorage(variable, name, ArrayType::get(word, bytes / step), alignment), values));
  }

  // Only the size and kind of a parameter matter to the caller; the source's type reads better.
  std::string declare(const Argument& argument) {
    const std::string name = names_.fresh(argument.getName());
    Type* type = argument.getType();
    std::string source = argumentNote(argument, "kernel_arg_base_type");
    if (argument.hasByValAttr()) return declareStructure(argument, name);
    if (type->isTargetExtTy()) {
      expressions_.bind(&argument, {name, source});
      const std::string access = argumentNote(argument, "kernel_arg_access_qual");
      return formatted("{}{} {}", access == "none" ? "" : "__" + access + " ", source, name);
    }
    const Sign sign = source.empty() || source.starts_with('u') ? Sign::Unsigned : Sign::Signed;
    if (!type->isPointerTy()) {
      expressions_.bind(&argument, {name, cType(type, sign)});
      return formatted("{} {}", cType(type, sign), name);
    }
    const std::string pointer =
        pointerType(type->getPointerAddressSpace(), pointeeOf(argument, source, sign));
    const bool readOnly =
        argument.onlyReadsMemory() && type->getPointerAddressSpace() == kGlobalSpace;
    expressions_.bind(&argument, {readOnly ? formatted("({}){}", pointer, name) : name, pointer});
    return formatted("{}{}{} {}", readOnly ? "const " : "", pointer,
                     argument.hasNoAliasAttr() ? " restrict" : "", name);
  }

  // Drivers align local arguments by their pointee.
  static std::string pointeeOf(const Argument& argument, StringRef source, Sign sign) {
    if (source.empty()) return "uint";
    Type* pointee = pointeeNamed(source, argument.getContext());
    if (pointee && !pointee->getScalarType()->isHalfTy()) return cType(pointee, sign);
    const uint64_t bytes = std::min<uint64_t>(argument.getParamAlign().valueOrOne().value(), 128);
    if (bytes > 8) return formatted("long{}", bytes / 8);
    return cType(Type::getIntNTy(argument.getContext(), static_cast<unsigned>(8 * bytes)));
  }

  std::string declareStructure(const Argument& argument, const std::string& name) {
    const std::string type = formatted("{}_{}_t", kernel_->getName().str(), name);
    Type* contents = argument.getParamByValType();
    declarations_->insert(
        formatted("typedef struct {{ {}; }} {};",
                  arrayDeclarator("words", contents, argument.getParamAlign().valueOrOne()), type));
    expressions_.bind(
        &argument,
        {name + ".words", pointerType(kPrivateSpace, cType(storageElement(contents, layout())))});
    return type + " " + name;
  }

  Function* kernel_;
  std::set<std::string>* declarations_;
  ExpressionPrinter expressions_;
  Names names_;
};

}  // namespace

void OpenClPrinter::add(Function& kernel) {
  std::set<std::string> declarations;
  kernels_ += KernelPrinter(kernel, declarations).print();
  declarations_.merge(declarations);
}

std::string OpenClPrinter::text() const {
  if (kernels_.empty()) return "";
  std::string text = openClPrelude(target_, kernels_);
  for (const std::string& declaration : declarations_) text += "\n" + declaration;
  return text + "\n" + kernels_;
}

}  // namespace twofold::compiler
