#include "compiler/targets/opencl/expressions.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/Module.h>

#include "compiler/ir/primitives.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

unsigned laneCount(const Value* value) {
  return cast<FixedVectorType>(value->getType())->getNumElements();
}

std::string lane(const Expression& vector, unsigned index) {
  return formatted("{}.s{:x}", vector.primary(), index);
}

Expression floatingConstant(const ConstantFP& value) {
  const APFloat& number = value.getValueAPF();
  const std::string type = cType(value.getType());
  if (!number.isFinite() || number.isDenormal() || value.getType()->isHalfTy()) {
    const APInt bits = number.bitcastToAPInt();
    const std::string integer =
        cType(Type::getIntNTy(value.getContext(), bits.getBitWidth()), Sign::Unsigned);
    return {formatted("as_{}(({})0x{:x}UL)", type, integer, bits.getZExtValue()), type};
  }
  // The shortest digits that read back exactly.
  const bool single = value.getType()->isFloatTy();
  std::string text =
      single ? formatted("{}", number.convertToFloat()) : formatted("{}", number.convertToDouble());
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return {single ? text + "f" : text, type, number.isNegative()};
}

Expression integerConstant(const ConstantInt& value, Sign sign) {
  const unsigned bits = value.getBitWidth();
  const std::string type = cType(value.getType(), sign);
  if (bits == 1) return {value.isOne() ? "true" : "false", type};
  const char* suffix = bits > 32 ? "L" : "";
  const uint64_t number = value.getZExtValue();
  Expression literal{formatted("{}{}", value.getSExtValue(), suffix), type, value.isNegative()};
  if (sign == Sign::Unsigned || value.isMinValue(true) || hasOddWidth(value.getType())) {
    literal = {number > 0xffff ? formatted("0x{:x}U{}", number, suffix)
                               : formatted("{}U{}", number, suffix),
               type};
    if (sign == Sign::Unsigned && bits >= 32) return literal;
  } else if (bits >= 32) {
    return literal;
  }
  return {formatted("({}){}", type, literal.operand()), type};
}

// Clears the bits that an odd width does not have.
Expression masked(const Expression& value, Type* type) {
  if (!hasOddWidth(type)) return value;
  const uint64_t mask = maskTrailingOnes<uint64_t>(type->getScalarSizeInBits());
  return {formatted("({0})({1} & ({0})0x{2:x}UL)", value.type, value.operand(), mask), value.type};
}

const char* symbolOf(CmpInst::Predicate predicate) {
  static const StringMap<const char*> symbols{{"eq", "=="}, {"ne", "!="}, {"gt", ">"},
                                              {"ge", ">="}, {"lt", "<"},  {"le", "<="}};
  const char* symbol = symbols.lookup(CmpInst::getPredicateName(predicate).take_back(2));
  if (!symbol) refuseToPrint("a constant comparison");
  return symbol;
}

}  // namespace

void ExpressionPrinter::bind(const Value* value, Expression expression) {
  bound_[value] = std::move(expression);
}

Expression ExpressionPrinter::valueOf(const Value* value) {
  if (const auto found = bound_.find(value); found != bound_.end()) return found->second;
  if (const auto* expression = dyn_cast<ConstantExpr>(value)) {
    // Clang writes a null pointer as a cast of the generic one, which OpenCL C 1.2 does not have.
    if (isa<AddrSpaceCastOperator>(expression) && expression->getOperand(0)->isNullValue())
      return valueOf(Constant::getNullValue(value->getType()));
    return compute(*cast<Operator>(expression));
  }
  if (const auto* literal = dyn_cast<Constant>(value)) return constant(*literal, Sign::Signed);
  refuseToPrint("the value " + value->getName().str());
}

Expression ExpressionPrinter::valueAs(const Value* value, const std::string& type) {
  const Sign sign = type.starts_with('u') ? Sign::Unsigned : Sign::Signed;
  const bool literal = isa<ConstantData, ConstantVector>(value);
  return reinterpret(literal ? constant(*cast<Constant>(value), sign) : valueOf(value), type);
}

Expression ExpressionPrinter::valueAs(const Value* value, Sign sign) {
  if (sign == Sign::Signed && hasOddWidth(value->getType())) {
    refuseToPrint("signed arithmetic of an odd width");
  }
  return valueAs(value, cType(value->getType(), sign));
}

Expression ExpressionPrinter::constant(const Constant& value, Sign sign) {
  Type* type = value.getType();
  const std::string name = cType(type, sign);
  if (type->isVectorTy() && !value.isNullValue() && !isa<UndefValue>(value)) {
    std::vector<std::string> elements;
    for (unsigned index = 0; index < (value.getSplatValue() ? 1 : laneCount(&value)); ++index) {
      const Constant& element = *value.getAggregateElement(index);
      const char* mask = element.isOneValue() ? "(char)-1" : "(char)0";
      elements.push_back(type->isIntOrIntVectorTy(1) ? mask : constant(element, sign).text);
    }
    return {formatted("({})({})", name, join(elements, ", ")), name};
  }
  if (type->isVectorTy() || isa<UndefValue, ConstantPointerNull>(value)) {
    return {formatted("({})(0)", name), name};
  }
  if (const auto* integer = dyn_cast<ConstantInt>(&value)) return integerConstant(*integer, sign);
  if (const auto* floating = dyn_cast<ConstantFP>(&value)) return floatingConstant(*floating);
  refuseToPrint("the constant " + value.getName().str());
}

// For operations where the sign does not matter: the one that needs no cast.
Sign ExpressionPrinter::commonSign(const Operator& operation) {
  for (const Value* operand : operation.operands()) {
    if (hasOddWidth(operand->getType())) return Sign::Unsigned;
    if (!isa<Constant>(operand) && !operand->getType()->isIntOrIntVectorTy(1)) {
      return valueOf(operand).isSigned() ? Sign::Signed : Sign::Unsigned;
    }
  }
  return Sign::Signed;
}

Expression ExpressionPrinter::binary(const Operator& operation, const char* symbol, Sign sign) {
  Type* type = operation.getType();
  Expression left = valueAs(operation.getOperand(0), sign);
  const Expression right = valueAs(operation.getOperand(1), sign);
  // C computes narrow scalars as int, in which a product of unsigned shorts can overflow.
  const bool promoted = type->isIntegerTy() && type->getIntegerBitWidth() <= 16;
  if (promoted && sign == Sign::Unsigned) left = convert(left, "uint");
  Expression result{formatted("{} {} {}", left.operand(), symbol, right.operand()),
                    cType(type, sign), true};
  if (type->isIntegerTy(1) && !Instruction::isBitwiseLogicOp(operation.getOpcode())) {
    refuseToPrint("arithmetic on booleans");
  }
  if (promoted && !type->isIntegerTy(1)) result = convert({result.text, "int", true}, result.type);
  return masked(result, type);
}

// Signed where the source was, which lets the driver widen induction variables.
Expression ExpressionPrinter::arithmetic(const Operator& operation, const char* symbol) {
  const bool noWrap = cast<OverflowingBinaryOperator>(operation).hasNoSignedWrap();
  return binary(operation, symbol,
                noWrap && !hasOddWidth(operation.getType()) ? Sign::Signed : Sign::Unsigned);
}

Expression ExpressionPrinter::comparison(const CmpInst& compare) {
  Sign sign = compare.isSigned() ? Sign::Signed : Sign::Unsigned;
  if (compare.isEquality()) sign = commonSign(*cast<Operator>(&compare));
  const std::string left = valueAs(compare.getOperand(0), sign).operand();
  const std::string right = valueAs(compare.getOperand(1), sign).operand();
  CmpInst::Predicate predicate = compare.getPredicate();
  const bool inverted = CmpInst::isUnordered(predicate) && predicate != CmpInst::FCMP_UNE;
  if (inverted) predicate = CmpInst::getInversePredicate(predicate);

  std::string text;
  if (predicate == CmpInst::FCMP_ONE) {
    text = formatted("({0} < {1}) | ({0} > {1})", left, right);
  } else if (predicate == CmpInst::FCMP_ORD) {
    text = formatted("({0} == {0}) & ({1} == {1})", left, right);
  } else {
    text = formatted("{} {} {}", left, symbolOf(predicate), right);
  }
  Expression result{text, "bool", true};
  if (inverted) {
    result = {.text = result.negated(), .type = "bool", .opposite = text};
  } else if (compare.isIntPredicate()) {
    // Not for floats: with a NaN, a < b and a >= b are both false.
    result.opposite = formatted("{} {} {}", left, symbolOf(compare.getInversePredicate()), right);
  }
  if (!compare.getType()->isVectorTy()) return result;
  return convert({result.text, "mask"}, cType(compare.getType()));
}

Expression ExpressionPrinter::conversion(const Operator& operation) {
  Type* to = operation.getType();
  const Value* source = operation.getOperand(0);
  const unsigned opcode = operation.getOpcode();
  // clang makes every null pointer from a generic one, which OpenCL C 1.2 lacks.
  if (opcode == Instruction::AddrSpaceCast && isa<ConstantPointerNull>(source)) {
    return constant(*Constant::getNullValue(to), Sign::Signed);
  }
  const bool fromSigned = opcode == Instruction::SExt || opcode == Instruction::SIToFP;
  const bool toSigned = !hasOddWidth(to) && opcode != Instruction::FPToUI &&
                        opcode != Instruction::ZExt && opcode != Instruction::PtrToInt;
  std::string type = cType(to, toSigned ? Sign::Signed : Sign::Unsigned);
  if (source->getType()->isIntOrIntVectorTy(1)) {
    const Expression flag = valueOf(source);
    const Expression number = to->isVectorTy() ? flag : convert(flag, "int");
    const bool negate = fromSigned != to->isVectorTy();
    return convert(negate ? Expression{"-" + number.operand(), number.type, true} : number, type);
  }
  if (opcode == Instruction::Trunc && to->isIntegerTy(1)) {
    return {valueOf(source).operand() + " & 1", "int", true};
  }
  if (to->isIntOrIntVectorTy(1)) refuseToPrint("a conversion to booleans");
  const bool extends = is_contained<unsigned>(
      {Instruction::SExt, Instruction::SIToFP, Instruction::ZExt, Instruction::UIToFP}, opcode);
  const Expression from =
      extends ? valueAs(source, fromSigned ? Sign::Signed : Sign::Unsigned) : valueOf(source);
  if (opcode == Instruction::Trunc && !from.isSigned()) type = cType(to, Sign::Unsigned);
  return masked(convert(from, type), to);
}

Expression ExpressionPrinter::bitCast(const Operator& operation) {
  Type* to = operation.getType();
  const Value* source = operation.getOperand(0);
  if (to->isIntOrIntVectorTy(1) || source->getType()->isIntOrIntVectorTy(1)) {
    refuseToPrint("a bit cast of booleans");
  }
  // Three narrow lanes make an odd width, and both are held in the room of four.
  return masked(reinterpret(valueOf(source), cType(to, Sign::Unsigned)), to);
}

Expression ExpressionPrinter::selection(const Operator& select) {
  const Expression condition = valueOf(select.getOperand(0));
  const Value* model = select.getOperand(isa<Constant>(select.getOperand(2)) ? 1 : 2);
  const std::string type = valueOf(model).type;
  const Expression yes = valueAs(select.getOperand(1), type);
  const Expression no = valueAs(select.getOperand(2), type);
  if (select.getOperand(0)->getType()->isVectorTy()) {
    const std::string mask = cType(VectorType::getInteger(cast<VectorType>(select.getType())));
    return {formatted("select({}, {}, {})", no.text, yes.text, convert(condition, mask).text),
            type};
  }
  const Expression result{
      formatted("{} ? {} : {}", condition.operand(), yes.operand(), no.operand()), type, true};
  const bool promoted = select.getType()->isIntegerTy(8) || select.getType()->isIntegerTy(16);
  return promoted ? convert({result.text, "int", true}, type) : result;
}

Expression ExpressionPrinter::address(const GEPOperator& address) {
  SmallMapVector<Value*, APInt, 4> terms;
  APInt fixed(64, 0);
  if (address.getType()->isVectorTy() || !address.collectOffset(*layout_, 64, terms, fixed)) {
    refuseToPrint("a vector of addresses");
  }
  // Count in elements where the offsets allow it, otherwise in bytes.
  Type* element = address.getResultElementType();
  while (element->isArrayTy()) element = element->getArrayElementType();
  const bool plain =
      (element->isIntOrIntVectorTy() && !hasOddWidth(element) && !element->isIntOrIntVectorTy(1)) ||
      (element->isFPOrFPVectorTy() && !element->getScalarType()->isHalfTy());
  int64_t unit = plain ? static_cast<int64_t>(layout_->getTypeAllocSize(element)) : 1;
  const auto whole = [&](const APInt& bytes) { return bytes.getSExtValue() % unit == 0; };
  if (!whole(fixed) || !all_of(make_second_range(terms), whole)) unit = 1;

  const Expression base = valueOf(address.getPointerOperand());
  const auto pointerTo = [&](Sign sign) {
    Type* counted = unit == 1 ? Type::getInt8Ty(element->getContext()) : element;
    return pointerType(address.getPointerAddressSpace(), cType(counted, sign));
  };
  const std::string type =
      base.type == pointerTo(Sign::Unsigned) ? base.type : pointerTo(Sign::Signed);
  Expression result = reinterpret(base, type);
  std::vector<Expression> offsets;
  for (const auto& [index, scale] : terms) {
    // To C, an unsigned index is never negative.
    const bool forwards =
        index->getType()->isIntegerTy(64) && (address.hasNoUnsignedWrap() || isa<ZExtInst>(index));
    const Expression value =
        forwards ? valueOf(index) : convert(valueAs(index, Sign::Signed), "long");
    const int64_t factor = scale.getSExtValue() / unit;
    offsets.push_back(
        factor == 1 ? value
                    : Expression{formatted("{} * {}L", value.operand(), factor), value.type, true});
  }
  if (!fixed.isZero()) offsets.push_back({std::to_string(fixed.getSExtValue() / unit), "long"});
  for (const Expression& offset : offsets) {
    result = {.text = formatted("{} + {}", result.operand(), offset.operand()),
              .type = type,
              .compound = true,
              .element = formatted("{}[{}]", result.primary(), offset.text)};
  }
  return result;
}

Expression ExpressionPrinter::memory(const Instruction& access) {
  Type* type = getLoadStoreType(&access);
  if (access.isAtomic() || hasOddWidth(type) ||
      (type->isVectorTy() && type->isIntOrIntVectorTy(1))) {
    refuseToPrint("an atomic or oddly sized load or store");
  }
  const Expression pointer = valueOf(getLoadStorePointerOperand(&access));
  const unsigned space = getLoadStoreAddressSpace(&access);
  const auto* store = dyn_cast<StoreInst>(&access);
  const bool isUnsigned = pointer.type == pointerType(space, cType(type, Sign::Unsigned));
  const std::string valueType = cType(type, isUnsigned ? Sign::Unsigned : Sign::Signed);
  const std::string value = store ? valueAs(store->getValueOperand(), valueType).text : "";

  // An lvalue of three lanes may be accessed as four.
  if (type->isVectorTy() && cast<FixedVectorType>(type)->getNumElements() == 3) {
    const std::string scalar = valueType.substr(0, valueType.size() - 1);
    const std::string first = reinterpret(pointer, pointerType(space, scalar)).text;
    return {
        store ? formatted("vstore3({}, 0, {})", value, first) : formatted("vload3(0, {})", first),
        valueType};
  }
  std::string pointee = valueType;
  const Align alignment = getLoadStoreAlignment(&access);
  if (alignment < layout_->getABITypeAlign(type) || aliasing_.needsMayAlias(access)) {
    const uint64_t bytes = std::min(alignment, layout_->getABITypeAlign(type)).value();
    pointee = type->isPointerTy()
                  ? formatted("any_pointer{}_a{}", type->getPointerAddressSpace(), bytes)
                  : formatted("any_{}_a{}", valueType, bytes);
    declarations_->insert(formatted("typedef {} __attribute__((may_alias, aligned({}))) {};",
                                    valueType, bytes, pointee));
  }
  if (access.isVolatile()) pointee = "volatile " + pointee;
  const std::string place = reinterpret(pointer, pointerType(space, pointee)).dereferenced();
  return {store ? formatted("{} = {}", place, value) : place, valueType};
}

Expression ExpressionPrinter::lanes(const Operator& operation) {
  const Value* source = operation.getOperand(0);
  const Sign sign = commonSign(operation);
  const Expression vector = valueAs(source, sign);
  const unsigned count = laneCount(source);
  const std::string type = cType(operation.getType(), sign);
  std::vector<std::string> elements;
  if (const auto* shuffle = dyn_cast<ShuffleVectorInst>(&operation)) {
    const Expression second = valueAs(shuffle->getOperand(1), sign);
    for (const int choice : shuffle->getShuffleMask()) {
      const auto index = static_cast<unsigned>(std::max(choice, 0));
      elements.push_back(lane(index < count ? vector : second, index % count));
    }
    if (all_equal(elements)) elements.resize(1);
    return {formatted("({})({})", type, join(elements, ", ")), type};
  }
  const Value* index = operation.getOperand(operation.getNumOperands() - 1);
  const auto* fixed = dyn_cast<ConstantInt>(index);
  const auto chosen = [&](unsigned candidate, const std::string& yes, const std::string& no) {
    if (fixed) return fixed->equalsInt(candidate) ? yes : no;
    return formatted("({} == {} ? {} : {})", valueOf(index).operand(), candidate, yes, no);
  };
  const std::string scalar = StringRef(vector.type).rtrim("0123456789").str();
  if (operation.getOpcode() == Instruction::ExtractElement) {
    std::string text = lane(vector, 0);
    for (unsigned other = 1; other < count; ++other)
      text = chosen(other, lane(vector, other), text);
    return convert({text, fixed ? scalar : "promoted"}, type);
  }
  if (source->getType()->isIntOrIntVectorTy(1)) refuseToPrint("a vector built of booleans");
  const std::string inserted = valueAs(operation.getOperand(1), scalar).operand();
  const bool fresh = isa<UndefValue, ConstantAggregateZero>(source);
  for (unsigned other = 0; other < count; ++other) {
    elements.push_back(chosen(other, inserted, fresh ? "0" : lane(vector, other)));
  }
  return {formatted("({})({})", type, join(elements, ", ")), type};
}

Expression ExpressionPrinter::compute(const Operator& operation) {
  switch (operation.getOpcode()) {
    case Instruction::Add: return arithmetic(operation, "+");
    case Instruction::Sub: return arithmetic(operation, "-");
    case Instruction::Mul: return arithmetic(operation, "*");
    case Instruction::UDiv: return binary(operation, "/", Sign::Unsigned);
    case Instruction::URem: return binary(operation, "%", Sign::Unsigned);
    case Instruction::Shl: return binary(operation, "<<", Sign::Unsigned);
    case Instruction::LShr: return binary(operation, ">>", Sign::Unsigned);
    case Instruction::AShr: return binary(operation, ">>", Sign::Signed);
    case Instruction::SRem: return binary(operation, "%", Sign::Signed);
    case Instruction::SDiv:
    case Instruction::FDiv: return binary(operation, "/", Sign::Signed);
    case Instruction::FAdd: return binary(operation, "+", Sign::Signed);
    case Instruction::FSub: return binary(operation, "-", Sign::Signed);
    case Instruction::FMul: return binary(operation, "*", Sign::Signed);
    case Instruction::And: return binary(operation, "&", commonSign(operation));
    case Instruction::Or: return binary(operation, "|", commonSign(operation));
    case Instruction::Xor:
      if (operation.getOperand(1) == ConstantInt::getTrue(operation.getContext())) {
        const Expression flag = valueOf(operation.getOperand(0));
        return {flag.negated(), "bool", true, flag.text};
      }
      return binary(operation, "^", commonSign(operation));
    case Instruction::FNeg:
      return {"-" + valueOf(operation.getOperand(0)).operand(), cType(operation.getType()), true};
    case Instruction::BitCast: return bitCast(operation);
    case Instruction::Freeze: return valueOf(operation.getOperand(0));
    case Instruction::ICmp:
    case Instruction::FCmp: return comparison(cast<CmpInst>(operation));
    case Instruction::Select: return selection(operation);
    case Instruction::GetElementPtr: return address(cast<GEPOperator>(operation));
    case Instruction::Load:
    case Instruction::Store: return memory(cast<Instruction>(operation));
    case Instruction::ExtractElement:
    case Instruction::InsertElement:
    case Instruction::ShuffleVector: return lanes(operation);
    case Instruction::Call: return call(cast<CallInst>(operation));
    case Instruction::Fence: return {"twofold_fence()", "void"};
    case Instruction::AtomicRMW: {
      // Only Twofold's own passes use the instruction; the source's atomics are built-ins.
      const auto& atomic = cast<AtomicRMWInst>(operation);
      return {formatted("atomic_{}({}, {})",
                        AtomicRMWInst::getOperationName(atomic.getOperation()).ltrim('u').str(),
                        valueAs(atomic.getPointerOperand(), pointerType(kGlobalSpace, "uint")).text,
                        valueAs(atomic.getValOperand(), Sign::Unsigned).text),
              "uint"};
    }
    default:
      if (Instruction::isCast(operation.getOpcode())) return conversion(operation);
      refuseToPrint(
          formatted("the instruction {}", Instruction::getOpcodeName(operation.getOpcode())));
  }
}

}  // namespace twofold::compiler
