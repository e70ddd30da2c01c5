#include "compiler/targets/opencl/c_types.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/DerivedTypes.h>
#include <llvm/Support/raw_ostream.h>

#include "compiler/refusal.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

bool isVector(const std::string& type) { return isDigit(type.back()); }

bool isFloating(const std::string& type) {
  return type == "half" || type == "float" || type == "double";
}

Expression cast(const Expression& value, const std::string& type) {
  return {formatted("({}){}", type, value.operand()), type};
}

std::string integerType(unsigned bits, Sign sign) {
  const char* name = "long";
  if (bits <= 32) name = "int";
  if (bits <= 16) name = "short";
  if (bits <= 8) name = "char";
  return (sign == Sign::Unsigned ? "u" : "") + std::string(name);
}

}  // namespace

void refuseToPrint(const std::string& what) {
  throw Refusal(formatted("Twofold cannot print {} as OpenCL C", what));
}

bool hasVectorOf(unsigned lanes) { return is_contained({2U, 3U, 4U, 8U, 16U}, lanes); }

bool hasOddWidth(Type* type) {
  const unsigned bits = type->getScalarSizeInBits();
  return type->isIntOrIntVectorTy() && bits > 1 && (bits < 8 || !isPowerOf2_32(bits));
}

std::string pointerType(unsigned addressSpace, const std::string& pointee) {
  static constexpr std::array kSpaces{"__private ", "__global ", "__constant ", "__local ", ""};
  if (addressSpace >= kSpaces.size()) refuseToPrint("a vendor's address space");
  // For a pointer to a pointer, the qualifier belongs to the right of the inner star.
  if (pointee.ends_with('*')) return formatted("{} {}*", pointee, kSpaces.at(addressSpace));
  return kSpaces.at(addressSpace) + pointee + "*";
}

std::string cType(Type* type, Sign sign) {
  if (const auto* vector = dyn_cast<FixedVectorType>(type)) {
    const unsigned lanes = vector->getNumElements();
    Type* lane = vector->getElementType();
    if (hasVectorOf(lanes) && !lane->isPointerTy()) {
      return (lane->isIntegerTy(1) ? "char" : cType(lane, sign)) + std::to_string(lanes);
    }
  }
  if (type->isPointerTy()) return pointerType(type->getPointerAddressSpace(), "char");
  if (type->isHalfTy()) return "half";
  if (type->isFloatTy()) return "float";
  if (type->isDoubleTy()) return "double";
  if (type->isIntegerTy(1)) return "bool";
  if (type->isIntegerTy() && type->getIntegerBitWidth() <= 64) {
    return integerType(type->getIntegerBitWidth(), sign);
  }
  std::string name;
  raw_string_ostream(name) << *type;
  refuseToPrint("the type " + name);
}

Expression reinterpret(const Expression& value, const std::string& type) {
  if (value.type == type) return value;
  if (isVector(type) || isVector(value.type) || isFloating(type) || isFloating(value.type)) {
    return {formatted("as_{}({})", type, value.text), type};
  }
  return cast(value, type);
}

Expression convert(const Expression& value, const std::string& type) {
  if (value.type == type) return value;
  if (isVector(type)) return {formatted("convert_{}({})", type, value.text), type};
  return cast(value, type);
}

}  // namespace twofold::compiler
