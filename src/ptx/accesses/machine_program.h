// A kernel's machine code and that of all functions which it calls, as one list of steps.
#pragma once

#include "ptx/accesses/machine_step.h"
#include "ptx/cubin.h"

namespace twofold::ptx {

class MachineProgram {
 public:
  /// It begins with the section of that number. Throws a UsageError if the cubin is damaged.
  MachineProgram(const Cubin& cubin, size_t kernelSection, Origins& origins);

  /// All `targets` are filled in, and each Call leads to a function.
  const std::vector<MachineStep>& steps() const { return steps_; }
  Place placeCount() const { return decoder_.placeCount(); }

 private:
  struct Section;

  Section read(size_t index) const;
  void append(const Section& section);
  void resolve(const Section& section, size_t instruction);

  const Cubin& cubin_;
  MachineDecoder decoder_;
  std::vector<MachineStep> steps_;
  /// Where each section begins among the steps, by its number.
  std::map<size_t, size_t> starts_;
};

}  // namespace twofold::ptx
