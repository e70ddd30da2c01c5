// Prints single instructions and constants. Knows nothing of control flow.
#pragma once

#include <set>
#include <string>

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>

#include "compiler/targets/opencl/aliasing.h"
#include "compiler/targets/opencl/c_types.h"

namespace twofold::compiler {

class ExpressionPrinter {
 public:
  /// Adds the file-scope declarations that its expressions need to `declarations`.
  ExpressionPrinter(const llvm::DataLayout& layout, std::set<std::string>& declarations)
      : layout_(&layout), declarations_(&declarations) {}

  /// From now on `value` is printed as `expression`.
  void bind(const llvm::Value* value, Expression expression);
  Expression valueOf(const llvm::Value* value);
  Expression valueAs(const llvm::Value* value, const std::string& type);

  /// What an instruction computes; for one without a result, the statement.
  Expression compute(const llvm::Operator& operation);

 private:
  Expression valueAs(const llvm::Value* value, Sign sign);
  Expression constant(const llvm::Constant& value, Sign sign);
  Sign commonSign(const llvm::Operator& operation);
  Expression binary(const llvm::Operator& operation, const char* symbol, Sign sign);
  Expression arithmetic(const llvm::Operator& operation, const char* symbol);
  Expression comparison(const llvm::CmpInst& compare);
  Expression conversion(const llvm::Operator& operation);
  Expression bitCast(const llvm::Operator& operation);
  Expression selection(const llvm::Operator& select);
  Expression address(const llvm::GEPOperator& address);
  Expression memory(const llvm::Instruction& access);
  Expression lanes(const llvm::Operator& operation);
  Expression call(const llvm::CallInst& call);
  Expression intrinsic(const llvm::CallInst& call);
  Expression assembly(const llvm::CallInst& call);
  Expression builtin(const llvm::CallInst& call);

  const llvm::DataLayout* layout_;
  std::set<std::string>* declarations_;
  llvm::DenseMap<const llvm::Value*, Expression> bound_;
  Aliasing aliasing_;
};

}  // namespace twofold::compiler
