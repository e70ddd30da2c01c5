// Follows every path through a kernel's machine code until the origins of its registers settle.
#include "ptx/accesses/machine_program.h"
#include "ptx/accesses/machine_state.h"

namespace twofold::ptx {
namespace {

using Control = MachineStep::Control;

class Walk {
 public:
  Walk(const Cubin& cubin, size_t kernelSection) : program_(cubin, kernelSection, origins_) {
    for (const MachineStep& step : program_.steps())
      joins_.insert(step.targets.begin(), step.targets.end());
  }

  Accesses accesses() {
    // Beyond this much work, a kernel counts as unknown.
    constexpr size_t kMostCells = size_t{1} << 25;
    constexpr size_t kMostVisits = size_t{1} << 18;
    reach({0}, MachineState(origins_, program_.placeCount()));
    for (size_t visits = 0; !open_.empty(); ++visits) {
      if (isLost_ || visits > kMostVisits || blocks_.size() * program_.placeCount() > kMostCells)
        return unknownAccesses();
      visit(open_.extract(open_.begin()).value());
    }
    Accesses all;
    for (const auto& [point, block] : blocks_) {
      for (const auto& [address, writes] : block.accesses)
        origins_.addAccesses(address, writes, all);
    }
    return isLost_ ? unknownAccesses() : all;
  }

 private:
  // Where each call returns to, and then the instruction. So a function is walked for each call.
  using Point = std::vector<size_t>;

  struct Block {
    MachineState before;
    /// Each address, and whether it is written.
    std::vector<std::pair<Origin, bool>> accesses;
  };

  static Point at(Point point, size_t instruction) {
    point.back() = instruction;
    return point;
  }

  void reach(const Point& point, const MachineState& state) {
    constexpr size_t kDeepest = 8;
    isLost_ |= point.empty() || point.size() > kDeepest;
    if (isLost_) return;
    const auto known = blocks_.find(point);
    if (known == blocks_.end()) {
      blocks_.emplace(point, Block{state});
    } else if (!known->second.before.merge(state)) {
      return;
    }
    open_.insert(point);
  }

  // A tensor map among the parameters has its address moved with theirs.
  Origin addressOf(const MachineStep::MemoryUse& use, Origin given) const {
    return use.isOfTensorMap && !origins_.mustBe(given, kOwnMemory) ? Origins::kNumber : given;
  }

  void visit(const Point& start) {
    Block& block = blocks_.at(start);
    MachineState state = block.before;
    Conditions conditions;
    block.accesses.clear();
    for (size_t index = start.back(); index < program_.steps().size(); ++index) {
      if (index != start.back() && joins_.contains(index)) {
        state.leave(conditions);
        return reach(at(start, index), state);
      }
      const MachineStep& step = program_.steps()[index];
      const Literal guard = conditions.of(step.guard);
      if (guard == !Literal{}) continue;
      const auto valueOf = [&](const Formula& one) {
        return state.evaluate(one, guard, conditions);
      };
      if (const auto& use = step.memory)
        block.accesses.emplace_back(addressOf(*use, valueOf(use->address)), use->writes);
      if (step.comparedWithZero) origins_.noteComparedWithZero(valueOf(*step.comparedWithZero));
      state.run(step, conditions);
      conditions.run(step);
      if (step.control == Control::Next) continue;
      MachineState taken = state;
      taken.assume(guard, conditions);
      taken.leave(conditions);
      leave(at(start, index), step, taken);
      if (step.hasCondition) continue;
      if (guard == Literal{}) return;
      state.assume(!guard, conditions);
    }
  }

  void leave(const Point& point, const MachineStep& step, MachineState& state) {
    constexpr Place kResultRegister = 4;
    const size_t next = point.back() + 1;
    switch (step.control) {
      case Control::Call: {
        Point inside = at(point, next);
        inside.push_back(step.targets.at(0));
        return reach(inside, state);
      }
      case Control::Jump:
      case Control::Switch:
        for (const size_t target : step.targets) reach(at(point, target), state);
        return;
      case Control::CallOut:
        isLost_ |= step.callee && state.evaluate(*step.callee, {}, {}) != origins_.of(kVariable);
        state.set(kResultRegister, Origins::kLoadedWord);
        state.set(kResultRegister + 1, Origins::kLoadedUpperHalf);
        if (step.returns) reach(at(point, next), state);
        return;
      case Control::Return: return reach({point.begin(), point.end() - 1}, state);
      case Control::Unknown: isLost_ = true; return;
      case Control::Next:
      case Control::Exit: return;
    }
  }

  Origins origins_;
  MachineProgram program_;
  /// The instructions that can be reached in more than one way.
  std::set<size_t> joins_;
  std::map<Point, Block> blocks_;
  std::set<Point> open_;
  bool isLost_ = false;
};

}  // namespace

Accesses accessesOfMachineCode(std::string_view cubin, std::string_view kernel) {
  constexpr uint32_t kOldest = 70;
  constexpr uint32_t kNewest = 121;
  const Cubin file(cubin);
  if (file.architecture() < kOldest || file.architecture() > kNewest) return unknownAccesses();
  for (size_t index = 0; index < file.symbolCount(); ++index) {
    const Elf64_Sym symbol = file.symbol(index);
    if (Cubin::isKernel(symbol) && symbol.st_shndx != SHN_UNDEF && file.nameOf(symbol) == kernel)
      return Walk(file, symbol.st_shndx).accesses();
  }
  return unknownAccesses();
}

}  // namespace twofold::ptx
