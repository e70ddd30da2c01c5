#include "runtime/unchanged/variable_watch.h"

#include <algorithm>
#include <cstring>

#include "device/cuda/device.h"

namespace twofold::cuda {

bool VariableWatch::covers(const KernelCommand& launch) const {
  const auto isCovered = [&](ByteRange addresses) {
    const auto row = variables_.find(addresses);
    return row != variables_.end() && row->second->users.contains(launch.kernel) &&
           searched_.contains(launch.kernel.get());
  };
  return std::ranges::all_of(launch.kernel->variables, isCovered) &&
         std::ranges::all_of(launch.variables, isCovered);
}

std::string VariableWatch::valueOf(ByteRange addresses) const {
  CudaMemory memory(addresses);
  std::string value(addresses.size, '\0');
  queue_->read(memory, 0, std::as_writable_bytes(std::span(value)));
  return value;
}

void VariableWatch::cover(const KernelCommand& launch) {
  for (const std::vector<ByteRange>& some : {launch.kernel->variables, launch.variables}) {
    for (const ByteRange& addresses : some) {
      if (!variables_.contains(addresses))
        variables_.emplace(addresses, std::make_shared<Variable>(Variable{valueOf(addresses)}));
      variables_.at(addresses)->users.insert(launch.kernel);
      searched_.insert(launch.kernel.get());
    }
  }
}

bool VariableWatch::holdAddress(const KernelCommand& launch, const RangeSet& memory) const {
  for (const auto& [addresses, variable] : variables_) {
    if (!variable->users.contains(launch.kernel)) continue;
    uint64_t word = 0;
    for (size_t at = 0; at + sizeof word <= variable->value.size(); at += sizeof(uint32_t)) {
      std::memcpy(&word, &variable->value[at], sizeof word);
      if (word >> 32 != 0 && memory.partNear(word) && !overlaps({word, 1})) return true;
    }
  }
  return false;
}

bool VariableWatch::overlaps(ByteRange addresses) const {
  return std::ranges::any_of(variables_,
                             [&](const auto& row) { return row.first.overlaps(addresses); });
}

// Both go through a copy, since other threads may change the table during a wait.
std::set<std::shared_ptr<UnchangedKernel>> VariableWatch::findWriters() const {
  std::set<std::shared_ptr<UnchangedKernel>> writers;
  for (const auto& [addresses, variable] : std::map(variables_)) {
    if (valueOf(addresses) != variable->value)
      writers.insert(variable->users.begin(), variable->users.end());
  }
  return writers;
}

void VariableWatch::restore() const {
  for (const auto& [addresses, variable] : std::map(variables_)) {
    CudaMemory memory(addresses);
    queue_->write(memory, 0, std::as_bytes(std::span(variable->value)));
  }
}

}  // namespace twofold::cuda
