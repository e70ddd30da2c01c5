// Turns a kernel and the functions that it calls into steps.
#include <algorithm>

#include "cuda/fake_driver/interpreter/thread.h"
#include "support/text.h"

namespace fake {
namespace {

using ptx::Instruction;
using ptx::Operand;
using ptx::Space;
using Kind = Operand::Kind;
using Slots = std::vector<Slot>;

constexpr Slot kZero = 0;
constexpr Slot kOne = 1;
constexpr Slot kSink = 2;
constexpr Slot kCarry = 3;

/// An instruction that is not supported fails only if it is reached.
struct NotSupported {};

void expect(bool condition) {
  if (!condition) throw NotSupported();
}

/// Any other modifier may change the result in a way that the interpreter does not know.
bool isUnderstood(const std::string& modifier) {
  static const auto* const kKnown = new std::vector<std::string>(twofold::split(
      "v2 v4 to uni idx lo hi wide cc pack sat ftz noftz rn rz rm rp rni rzi rmi rpi approx full l "
      "r "
      "clamp wrap shiftamt eq ne lt le gt ge ls hs equ neu ltu leu gtu geu num nan finite infinite "
      "number notanumber and or xor add min max inc dec cas exch sync red arrive aligned popc warp "
      "up down bfly all any ballot volatile weak relaxed acquire release acq_rel sc cta cluster "
      "1d b trap gpu sys gl nc ca cg cs lu cv wb wt L1 L2",
      " "));
  return std::ranges::count(*kKnown, modifier) != 0 || ptx::spaceNamed(modifier) ||
         ptx::typeNamed(modifier).value_or(ptx::Type{.bits = 256}).bits <= 128 ||
         modifier.starts_with("L1::") || modifier.starts_with("L2::");
}

/// What the routines of one kernel have in common.
struct Linker {
  const Program& program;
  Kernel& kernel;
  std::map<const ptx::Variable*, uint64_t> sharedAddresses;
  std::vector<const ptx::Function*> wanted;
};

class Decoder {
 public:
  Decoder(Linker& linker, const ptx::Function& function)
      : linker_(linker), function_(function), routine_{&function, {}, {0, 1, 0, 0}} {}

  Routine decode() {
    Kernel& kernel = linker_.kernel;
    for (const ptx::Variable& parameter : function_.parameters) {
      if (function_.isKernel) {
        kernel.parameters.push_back(place(parameter, kernel.parameterBytes));
        arguments_[&parameter] = kArgumentsStart + kernel.parameters.back().start;
      } else {
        routine_.parameters.push_back(placeInFrame(parameter));
      }
    }
    for (const ptx::Variable& result : function_.results) {
      routine_.results.push_back(placeInFrame(result));
    }
    std::vector<int64_t> firstSteps;
    for (const Instruction& instruction : function_.instructions) {
      instruction_ = &instruction;
      ++next_;
      firstSteps.push_back(std::ssize(routine_.steps));
      decodeGuarded();
    }
    firstSteps.push_back(std::ssize(routine_.steps));
    emit({Action::Return});
    for (Step& step : routine_.steps) {
      if (step.action == Action::JumpIf || step.action == Action::JumpUnless) {
        step.offset = firstSteps[step.offset];
      }
    }
    return std::move(routine_);
  }

 private:
  const Instruction& instruction() const { return *instruction_; }
  bool is(std::string_view opcode) const { return instruction().opcode == opcode; }
  bool has(std::string_view modifier) const { return instruction().has(modifier); }
  size_t operandCount() const { return instruction().operands.size(); }

  const Operand& operand(size_t index) const {
    expect(index < operandCount());
    return instruction().operands[index];
  }

  ptx::Type type() const {
    const std::vector<ptx::Type> types = instruction().types();
    expect(!types.empty());
    return types.back();
  }

  [[noreturn]] void undeclared(const std::string& name) const {
    throw Failure{CUDA_ERROR_INVALID_PTX, twofold::formatted("PTX line {}: {} is not declared",
                                                             instruction().position.line, name)};
  }

  void emit(Step step) {
    step.instruction = instruction_;
    routine_.steps.push_back(std::move(step));
  }

  Slot constant(uint64_t value) {
    routine_.initialSlots.push_back(value);
    return routine_.initialSlots.size() - 1;
  }

  Slot newSlot() {
    uint64_t noise = 0;
    fillWithNoise(&noise, sizeof noise);
    return constant(noise);
  }

  void assign(Slot out, const Operation& operation, Slots in) {
    expect(operation && in.size() <= 4);
    in.resize(4, kZero);
    emit({Action::Compute, {out}, std::move(in), 0, operation});
  }

  Slot compute(const Operation& operation, Slots in) {
    const Slot out = newSlot();
    assign(out, operation, std::move(in));
    return out;
  }

  void copy(Slot out, Slot in) { assign(out, FAKE_OPERATION(a), {in}); }

  Slot ask(const Query& query) {
    const Slot out = newSlot();
    emit({.action = Action::Ask, .out = {out}, .query = query});
    return out;
  }

  Extent placeInFrame(const ptx::Variable& variable) {
    if (!frame_.contains(&variable)) frame_[&variable] = place(variable, routine_.frameBytes);
    return frame_[&variable];
  }

  ptx::Binding bindingOf(const Operand& name) const {
    return function_.findVariable(name.name, instruction().scope)
        .value_or(ptx::Binding{linker_.program.syntax().findVariable(name.name)});
  }

  /// The address of a variable in its own space.
  Slot addressOf(const ptx::Variable& variable) {
    if (arguments_.contains(&variable)) return constant(arguments_[&variable]);
    if (variable.space == Space::Local || variable.space == Space::Parameter) {
      return ask([offset = placeInFrame(variable).start](const Thread& thread) {
        return thread.frames.back().localStart + offset;
      });
    }
    if (variable.space != Space::Shared) return constant(linker_.program.addressOf(variable));
    if (variable.linkage == ptx::Linkage::Extern) {
      return ask([](const Thread& thread) {
        return kReservedSharedBytes +
               alignedUp(thread.block->launch.kernel.sharedBytes, kDynamicSharedAlignment);
      });
    }
    auto& addresses = linker_.sharedAddresses;
    if (!addresses.contains(&variable)) {
      addresses[&variable] =
          kReservedSharedBytes + place(variable, linker_.kernel.sharedBytes).start;
    }
    return constant(addresses[&variable]);
  }

  Slot named(const Operand& name) {
    const ptx::Binding binding = bindingOf(name);
    if (binding.variable != nullptr) {
      if (binding.variable->space != Space::Register) return addressOf(*binding.variable);
      expect(binding.variable->lanes == 1 || !name.component.empty());
      const std::pair key(binding, name.component);
      if (!registers_.contains(key)) registers_[key] = newSlot();
      return registers_[key];
    }
    if (const ptx::Function* function = linker_.program.syntax().findFunction(name.name)) {
      if (!function->isKernel) linker_.wanted.push_back(function);
      return constant(*linker_.program.addressOf(name.name));
    }
    if (!name.name.starts_with('%') && name.name != "WARP_SZ") undeclared(name.name);
    const Query query = specialRegister(name);
    expect(query != nullptr);
    return ask(query);
  }

  Slot slotOf(const Operand& given) {
    if (given.kind == Kind::Sink) return kSink;
    if (given.kind == Kind::Integer) return constant(given.value);
    if (given.isLiteral()) return constant(given.bitsAs(type()));
    expect(given.kind == Kind::Name && !given.minus);
    const Slot slot = named(given);
    if (given.negated) return compute(FAKE_OPERATION(~a), {slot});
    return given.value == 0 ? slot : compute(FAKE_OPERATION(a + b), {slot, constant(given.value)});
  }

  /// A slot for each lane of a vector register, or each half of a wide one. Otherwise none.
  Slots partsOf(const Operand& given) {
    const ptx::Binding binding = given.kind == Kind::Name ? bindingOf(given) : ptx::Binding{};
    if (!binding.variable || binding.variable->space != Space::Register || !given.component.empty())
      return {};
    const uint32_t count = binding.variable->type.bits == 128 ? 2 : binding.variable->lanes;
    Slots slots;
    for (Operand part = given; count > 1 && slots.size() < count; slots.push_back(named(part)))
      part.component = "xyzw"[slots.size()];
    return slots;
  }

  /// The elements of a vector, pair or list, or else the operand itself.
  Slots slotsOf(const Operand& given) {
    if (Slots parts = partsOf(given); !parts.empty()) return parts;
    if (given.kind != Kind::Vector && given.kind != Kind::Pair && given.kind != Kind::List) {
      return {slotOf(given)};
    }
    Slots slots;
    for (const Operand& element : given.elements) slots.push_back(slotOf(element));
    return slots;
  }

  Slots sources(size_t first = 1) {
    Slots slots;
    for (size_t index = first; index < operandCount(); ++index) {
      slots.push_back(slotOf(operand(index)));
    }
    return slots;
  }

  uint64_t windowOf(Space space) const {
    switch (space) {
      case Space::Shared: return kSharedWindow;
      case Space::Local: return kLocalWindow;
      case Space::Parameter: return kParameterWindow;
      case Space::Constant: return linker_.program.constants().start;
      default: return 0;
    }
  }

  Operation operationNamed(std::string_view name) const {
    return type().kind == ptx::Type::Kind::Float ? floatOperation(instruction(), name)
                                                 : integerOperation(instruction(), name);
  }

  /// The first of these that is among the modifiers, if any.
  std::string_view modifierAmong(std::initializer_list<std::string_view> names) const {
    const auto* found = std::ranges::find_if(names, [&](auto name) { return has(name); });
    return found != names.end() ? *found : "";
  }

  void jumpTo(const std::string& label, Action action, Slot condition) {
    const std::optional<uint32_t> target = function_.findLabel(label, instruction().scope);
    if (!target) undeclared(label);
    emit({action, {}, {condition}, *target});
  }

  void decodeGuarded() {
    try {
      if (instruction().guard) {
        const Slot guard = named(*instruction().guard);
        emit({instruction().guard->negated ? Action::JumpIf : Action::JumpUnless,
              {},
              {guard},
              next_});
      }
      // The launch in front has always ended.
      if (is("griddepcontrol")) return;
      expect(std::ranges::all_of(instruction().modifiers, isUnderstood));
      decodeInstruction();
    } catch (const NotSupported&) {
      emit({Action::Unsupported});
    }
  }

  void decodeInstruction() {
    // Nothing runs at the same time, so ordering needs no step.
    if (is("membar") || is("fence")) return;
    if (is("prefetch")) return decodePrefetch();
    if (is("nanosleep")) return emit({Action::Sleep});
    if (is("ld") || is("ldu") || is("st") || is("atom") || is("red")) return decodeAccess();
    if (is("tex") || is("suld") || is("sust")) return decodeElementAccess();
    if (is("bra")) return jumpTo(operand(0).name, Action::JumpIf, kOne);
    if (is("brx")) return decodeJumpTable();
    if (is("call")) return decodeCall();
    if (is("ret")) return emit({Action::Return});
    if (is("exit")) return emit({Action::Exit});
    if (is("trap")) return emit({Action::Trap});
    if (is("alloca")) return emit({Action::Allocate, {slotOf(operand(0))}, {slotOf(operand(1))}});
    if (is("stackrestore")) return emit({Action::CutStack, {}, sources(0)});
    if (is("stacksave"))
      return copy(slotOf(operand(0)),
                  ask([](const Thread& thread) { return thread.local.size(); }));
    if (is("activemask")) return emit({Action::ActiveMask, {slotOf(operand(0))}});
    if (const Collective together = collective(instruction())) return decodeCollective(together);
    if (is("bar") || is("barrier")) return decodeBarrier();
    if (is("mov")) return decodeMove();
    if (is("setp") || is("set")) return decodeComparison();
    if (is("cvta") || is("isspacep")) return decodeSpaceOperation();
    if (has("cc") || is("addc") || is("subc") || is("madc")) return decodeCarry();
    const Operation operation = is("selp")  ? FAKE_OPERATION((c & 1) != 0 ? a : b)
                                : is("cvt") ? conversion(instruction())
                                            : operationNamed(instruction().opcode);
    assign(slotOf(operand(0)), operation, sources());
  }

  void decodeAccess() {
    const size_t position = is("st") || is("red") ? 0 : 1;
    expect(operand(position).kind == Kind::Address && operand(position).elements.size() == 1 &&
           type().bits >= 8);
    const Operand& address = operand(position).elements[0];
    Step step{
        .in = {kZero}, .offset = address.value, .space = instruction().space(), .type = type()};
    if (address.kind == Kind::Name) {
      step.in = {named(address)};
      const ptx::Variable* variable = bindingOf(address).variable;
      expect(variable != nullptr);
      if (variable->space == Space::Register) {
        step.addressMask = lowBits(UINT64_MAX, variable->type.bits);
      } else {
        step.space = variable->space;
      }
    }
    step.out = position == 1 ? slotsOf(operand(0)) : Slots{kSink};
    step.action = is("st")                  ? Action::Store
                  : is("atom") || is("red") ? Action::Atomic
                                            : Action::Load;
    step.isVolatile = has("volatile");
    if (step.action != Action::Load) {
      for (const Slot value : slotsOf(operand(position + 1))) step.in.push_back(value);
    }
    if (step.action == Action::Atomic) {
      step.in.push_back(has("cas") ? slotOf(operand(position + 2)) : kZero);
      step.operation = operationNamed(
          modifierAmong({"add", "min", "max", "and", "or", "xor", "inc", "dec", "cas", "exch"}));
      expect(step.operation && instruction().lanes() == 1 && type().bits <= 64);
    }
    step.type.bits = std::min(step.type.bits, 64U);
    expect((is("st") ? step.in.size() - 1 : step.out.size()) * step.type.bits ==
           size_t{instruction().lanes()} * type().bits);
    emit(std::move(step));
  }

  // A GPU ignores a stray one. Here it counts as a load, so that none of Twofold's own strays.
  void decodePrefetch() {
    if (instruction().space() != Space::Global) return;
    const Operand& address = operand(0).elements.at(0);
    emit({.action = Action::Load,
          .out = {kSink},
          .in = {named(address)},
          .offset = address.value,
          .space = Space::Global,
          .type = {.bits = 8}});
  }

  // See textures.cpp. A texture counts in elements, and a surface in bytes.
  void decodeElementAccess() {
    const Operand& place = operand(is("sust") ? 0 : 1);
    expect(has("1d") && place.elements.size() == 2 && type().bits == 32);
    const uint64_t scale = is("tex") ? sizeof(uint32_t) : 1;
    const Slot address = compute(FAKE_OPERATION(~a + lowBits(b, 32) * scale),
                                 {slotOf(place.elements[0]), slotsOf(place.elements[1]).front()});
    const Slot value = slotsOf(operand(is("sust") ? 1 : 0)).front();
    emit({.action = is("sust") ? Action::Store : Action::Load,
          .out = {is("sust") ? kSink : value},
          .in = is("sust") ? Slots{address, value} : Slots{address},
          .space = Space::Global,
          .type = type()});
  }

  void decodeJumpTable() {
    const auto* labels = function_.findBranchTargets(operand(1).name, instruction().scope);
    if (labels == nullptr) undeclared(operand(1).name);
    const Slot chosen = slotOf(operand(0));
    for (size_t index = 0; index < labels->size(); ++index) {
      jumpTo((*labels)[index], Action::JumpIf,
             compute(FAKE_OPERATION(lowBits(a, 32) == index), {chosen}));
    }
    emit({Action::Trap});
  }

  void decodeCall() {
    const auto placesIn = [&](const Operand& list) {
      for (const Operand& element : list.elements) {
        const ptx::Variable* variable = bindingOf(element).variable;
        expect(variable != nullptr && variable->space == Space::Parameter);
      }
      return slotsOf(list);
    };
    const size_t position = operand(0).kind == Kind::List ? 1 : 0;
    Step step{Action::Call, position == 1 ? placesIn(operand(0)) : Slots{}};
    if (position + 1 < operandCount() && operand(position + 1).kind == Kind::List) {
      step.in = placesIn(operand(position + 1));
    }
    step.in.insert(step.in.begin(), slotOf(operand(position)));
    if (bindingOf(operand(position)).variable != nullptr) {
      for (const ptx::Function& any : linker_.program.syntax().functions) {
        if (!any.isKernel) linker_.wanted.push_back(&any);
      }
    }
    emit(std::move(step));
  }

  void decodeCollective(const Collective& together) {
    Step step{.action = Action::Warp, .in = sources(has("warp") ? 0 : 1), .collective = together};
    if (!has("warp")) step.out = slotsOf(operand(0));
    step.out.resize(2, kSink);
    expect(!step.in.empty() && step.in.size() <= 4);
    step.in.insert(step.in.end() - 1, 4 - step.in.size(), kZero);
    emit(std::move(step));
  }

  void decodeBarrier() {
    Step step{has("arrive") ? Action::Arrive : Action::Barrier, {}, sources(has("red") ? 1 : 0)};
    expect(!has("cluster") && !step.in.empty() && step.in.size() <= 3);
    if (has("red")) {
      step.out = {slotOf(operand(0))};
      step.in.insert(step.in.end() - 1, 3 - step.in.size(), kZero);
      step.operation = has("popc")  ? FAKE_OPERATION(a)
                       : has("and") ? FAKE_OPERATION(a == b)
                                    : FAKE_OPERATION(a != 0);
    }
    step.in.resize(3, kZero);
    emit(std::move(step));
  }

  void decodeMove() {
    const Slots out = slotsOf(operand(0));
    const Slots in = slotsOf(operand(1));
    expect(instruction().lanes() == 1 && !out.empty() && !in.empty());
    const uint32_t bits = type().bits / std::max(out.size(), in.size());
    if (out.size() == in.size()) {
      for (size_t part = 0; part < out.size(); ++part) copy(out[part], in[part]);
      return;
    }
    expect(type().bits <= 64);
    Slot whole = compute(FAKE_OPERATION(a), {in.back()});
    for (size_t part = in.size() - 1; part-- > 0;) {
      whole = compute(FAKE_OPERATION(a << bits | lowBits(b, bits)), {whole, in[part]});
    }
    for (size_t part = 0; part < out.size(); ++part) {
      assign(out[part], FAKE_OPERATION(a >> part * bits), {whole});
    }
  }

  void decodeComparison() {
    const Slots out = slotsOf(operand(0));
    const Slots in = sources();
    if (is("setp") && out.size() == 1 && in.size() == 2) {
      return assign(out[0], operationNamed("setp"), in);
    }
    Slots results{compute(operationNamed("setp"), in)};
    results.push_back(compute(FAKE_OPERATION(~a), results));
    if (in.size() == 3) {
      const Operation logic = integerOperation(instruction(), modifierAmong({"and", "or", "xor"}));
      for (Slot& result : results) result = compute(logic, {result, in[2]});
    }
    const ptx::Type result = instruction().types().front();
    const bool givesFloat = is("set") && result.kind == ptx::Type::Kind::Float;
    expect(out.size() <= 2 && (!givesFloat || result.name == "f32"));
    const uint64_t truth = givesFloat ? 0x3F800000 : UINT64_MAX;
    for (size_t index = 0; index < out.size(); ++index) {
      assign(out[index], FAKE_OPERATION((a & 1) * truth), {results[index]});
    }
  }

  void decodeSpaceOperation() {
    const Space space = instruction().space();
    const uint64_t window = windowOf(space);
    const Extent constants = linker_.program.constants();
    const uint64_t bytes = space == Space::Constant ? constants.bytes : kWindowBytes;
    Operation operation = FAKE_OPERATION(a - window < bytes);
    if (is("cvta")) {
      operation = has("to") ? FAKE_OPERATION(a - window) : FAKE_OPERATION(a + window);
    } else if (space == Space::Global) {
      // The window of the kernel's parameters lies within the global one.
      operation = FAKE_OPERATION(a - kSharedWindow >= 2 * kWindowBytes &&
                                 a - constants.start >= constants.bytes);
    }
    assign(slotOf(operand(0)), operation, sources());
  }

  void decodeCarry() {
    expect(type().kind != ptx::Type::Kind::Float);
    Slots in = sources();
    in.resize(3, kZero);
    in.push_back(instruction().opcode.ends_with('c') ? kCarry : kZero);
    const Slot result = compute(carryOperation(instruction(), false), in);
    if (has("cc")) assign(kCarry, carryOperation(instruction(), true), in);
    copy(slotOf(operand(0)), result);
  }

  Linker& linker_;
  const ptx::Function& function_;
  Routine routine_;
  const Instruction* instruction_ = nullptr;
  /// The index of the instruction after it.
  int64_t next_ = 0;
  std::map<std::pair<ptx::Binding, std::string>, Slot> registers_;
  std::map<const ptx::Variable*, uint64_t> arguments_;
  std::map<const ptx::Variable*, Extent> frame_;
};

std::optional<Dimensions> directive(const ptx::Function& function, std::string_view name) {
  const auto found = function.directives.find(name);
  if (found == function.directives.end()) return std::nullopt;
  Dimensions size{1, 1, 1};
  std::copy_n(found->second.begin(), std::min(found->second.size(), size.size()), size.begin());
  return size;
}

}  // namespace

Kernel decodeKernel(const Program& program, const ptx::Function& function) {
  Kernel kernel{.program = &program,
                .name = function.name,
                .block = directive(function, "reqntid"),
                .cluster = directive(function, "reqnctapercluster"),
                .entry = *program.addressOf(function.name)};
  if (const auto most = kernel.block ? kernel.block : directive(function, "maxntid")) {
    kernel.maxThreads = volume(*most);
  }
  Linker linker{program, kernel, {}, {&function}};
  while (!linker.wanted.empty()) {
    const ptx::Function& next = *linker.wanted.back();
    linker.wanted.pop_back();
    auto& routine = kernel.routines[*program.addressOf(next.name)];
    if (!routine) routine = std::make_shared<Routine>(Decoder(linker, next).decode());
  }
  return kernel;
}

}  // namespace fake
