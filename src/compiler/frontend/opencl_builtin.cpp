#include "compiler/frontend/opencl_builtin.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>

namespace twofold::compiler {
using namespace llvm;
namespace {

class Demangler {
 public:
  explicit Demangler(StringRef text) : rest_(text) {}

  std::optional<OpenClBuiltin> builtin() {
    if (!rest_.consume_front("_Z")) return std::nullopt;
    OpenClBuiltin result{identifier(), {}};
    if (rest_ == "v") return result;
    while (!failed_ && !rest_.empty() && rest_.front() != '.') result.parameters.push_back(type());
    if (failed_) return std::nullopt;
    return result;
  }

 private:
  std::string identifier() {
    size_t length = 0;
    failed_ |= rest_.consumeInteger(10, length) || length > rest_.size();
    const StringRef name = rest_.take_front(length);
    rest_ = rest_.substr(length);
    return name.str();
  }

  BuiltinParameter remember(BuiltinParameter type) {
    substitutions_.push_back(type);
    return type;
  }

  BuiltinParameter substitution() {
    size_t index = 0;
    if (!rest_.starts_with("_")) {
      failed_ |= rest_.consumeInteger(36, index);
      ++index;
    }
    failed_ |= !rest_.consume_front("_") || index >= substitutions_.size();
    return failed_ ? BuiltinParameter{} : substitutions_[index];
  }

  BuiltinParameter qualified() {
    if (rest_.consume_front("U")) identifier();
    std::string qualifiers = rest_.consume_front("V") ? "volatile " : "";
    if (rest_.consume_front("K")) qualifiers += "const ";
    return remember({qualifiers + type().type});
  }

  BuiltinParameter type() {
    if (rest_.consume_front("Dh")) return {"half"};
    if (rest_.consume_front("Dv")) {
      unsigned lanes = 0;
      failed_ |= rest_.consumeInteger(10, lanes) || !rest_.consume_front("_");
      return remember({type().type + std::to_string(lanes)});
    }
    if (rest_.consume_front("P")) return remember({type().type, true});
    if (rest_.consume_front("S")) return substitution();
    if (rest_.consume_front("U7_Atomic")) return remember({"atomic_" + type().type});
    const char code = rest_.empty() ? '\0' : rest_.front();
    if (isDigit(code)) return remember({identifier()});
    if (code == 'U' || code == 'V' || code == 'K') return qualified();

    static constexpr StringLiteral kCodes = "vbcahstijlmfd";
    static constexpr std::array kNames{"void", "bool", "char", "char",  "uchar", "short", "ushort",
                                       "int",  "uint", "long", "ulong", "float", "double"};
    const size_t index = kCodes.find(code);
    failed_ |= index == StringRef::npos;
    rest_ = rest_.substr(1);
    return {failed_ ? "" : kNames.at(index)};
  }

  StringRef rest_;
  std::vector<BuiltinParameter> substitutions_;
  bool failed_ = false;
};

}  // namespace

std::optional<OpenClBuiltin> builtinOf(const CallInst& call) {
  const Function* callee = call.getCalledFunction();
  if (!callee) return std::nullopt;
  std::optional<OpenClBuiltin> builtin = Demangler(callee->getName()).builtin();
  if (builtin && builtin->parameters.size() != call.arg_size()) return std::nullopt;
  return builtin;
}

Type* typeNamed(StringRef name, LLVMContext& context) {
  name.consume_front("volatile ");
  name.consume_front("const ");
  name.consume_front("atomic_");
  name.consume_front("u");
  const StringRef scalarName = name.rtrim("0123456789");
  Type* scalar = StringSwitch<Type*>(scalarName)
                     .Case("char", Type::getInt8Ty(context))
                     .Case("short", Type::getInt16Ty(context))
                     .Case("int", Type::getInt32Ty(context))
                     .Case("long", Type::getInt64Ty(context))
                     .Case("half", Type::getHalfTy(context))
                     .Case("float", Type::getFloatTy(context))
                     .Case("double", Type::getDoubleTy(context))
                     .Default(nullptr);
  unsigned lanes = 0;
  if (!scalar || name.substr(scalarName.size()).getAsInteger(10, lanes)) return scalar;
  return FixedVectorType::get(scalar, lanes);
}

}  // namespace twofold::compiler
