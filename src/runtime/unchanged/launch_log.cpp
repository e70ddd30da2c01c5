#include "runtime/unchanged/launch_log.h"

#include <algorithm>

namespace twofold::cuda {
namespace {

bool differOnlyInWordsAndShape(const KernelCommand& one, const KernelCommand& other) {
  const auto restOf = [](const KernelCommand& launch) {
    return std::tuple(launch.function, launch.graph.get(), launch.parameters.bytes,
                      launch.parameters.isPacked, launch.parameters.words.size());
  };
  return restOf(one) == restOf(other) && one.variables == other.variables &&
         std::ranges::equal(std::as_bytes(std::span(one.attributes)),
                            std::as_bytes(std::span(other.attributes)));
}

}  // namespace

size_t LaunchLog::modelFor(const KernelCommand& launch) {
  const auto [row, isNew] = latestModels_.try_emplace(launch.kernel.get());
  if (isNew || !differOnlyInWordsAndShape(launch, models_[row->second])) {
    row->second = models_.size();
    models_.push_back(launch);
    modelBytes_ += sizeof launch + 2 * launch.parameters.bytes;
  }
  return row->second;
}

void LaunchLog::addChanges(std::span<const uint64_t> from, std::span<const uint64_t> to,
                           bool isOfShadow) {
  for (uint32_t index = 0; index < to.size(); ++index) {
    if (from[index] != to[index]) changes_.push_back({index, isOfShadow, to[index]});
  }
}

size_t LaunchLog::add(const KernelCommand& launch) {
  const size_t model = modelFor(launch);
  addChanges(models_[model].parameters.words, launch.parameters.words, false);
  addChanges(launch.parameters.words, launch.shadowWords, true);
  entries_.push_back({model, launch.shape, changes_.size()});
  return entries_.size() - 1;
}

KernelCommand LaunchLog::at(size_t number) const {
  const Entry& entry = entries_.at(number);
  KernelCommand launch = models_[entry.model];
  launch.shape = entry.shape;
  launch.shadowWords = launch.parameters.words;
  const size_t first = number == 0 ? 0 : entries_[number - 1].endOfChanges;
  for (const Change& change : std::span(changes_).subspan(first, entry.endOfChanges - first)) {
    launch.shadowWords[change.index] = change.word;
    if (!change.isOfShadow) launch.parameters.words[change.index] = change.word;
  }
  return launch;
}

size_t LaunchLog::bytes() const {
  return modelBytes_ + std::span(entries_).size_bytes() + std::span(changes_).size_bytes();
}

void LaunchLog::clear() {
  models_.clear();
  modelBytes_ = 0;
  latestModels_.clear();
  entries_.clear();
  changes_.clear();
}

}  // namespace twofold::cuda
