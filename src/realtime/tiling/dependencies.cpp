#include "realtime/tiling/dependencies.h"

#include <map>
#include <optional>

namespace twofold::tiling {
namespace {

struct Slice {
  uint32_t launch;
  uint32_t index;
};

struct LastUses {
  std::optional<Slice> writer;
  /// Since then: the last slice of each launch.
  std::vector<Slice> readers;
};

/// Each entry holds from its line up to the next entry's.
using BufferHistory = std::map<uint32_t, LastUses>;

BufferHistory::iterator splitAt(BufferHistory& history, uint32_t line) {
  const auto next = history.upper_bound(line);
  if (next == history.begin()) return history.try_emplace(next, line);
  return history.try_emplace(next, line, std::prev(next)->second);
}

class Finder {
 public:
  std::vector<Dependency> add(const TracedLaunch& launch, Slice slice) {
    slice_ = slice;
    found_.clear();
    for (const LineRun& run : launch.footprint->slices[slice.index]) {
      BufferHistory& history = histories_[launch.buffers[run.argument]];
      const auto last = splitAt(history, run.end);
      const auto first = splitAt(history, run.begin);
      for (auto part = first; part != last; ++part)
        run.written ? write(part->second) : read(part->second);
      if (run.written) history.erase(std::next(first), last);
    }
    std::vector<Dependency> dependencies;
    dependencies.reserve(found_.size());
    for (const auto& [earlier, dependency] : found_) dependencies.push_back(dependency);
    return dependencies;
  }

 private:
  void read(LastUses& uses) {
    if (uses.writer) dependOn(*uses.writer, &Dependency::readAfterWrite);
    if (!uses.readers.empty() && uses.readers.back().launch == slice_.launch)
      uses.readers.pop_back();
    uses.readers.push_back(slice_);
  }

  void write(LastUses& uses) {
    if (uses.writer) dependOn(*uses.writer, &Dependency::writeAfterWrite);
    for (const Slice& reader : uses.readers) dependOn(reader, &Dependency::writeAfterRead);
    uses = {slice_};
  }

  void dependOn(Slice earlier, bool Dependency::* kind) {
    if (earlier.launch == slice_.launch) return;
    Dependency& dependency = found_[earlier.launch];
    dependency.launch = earlier.launch;
    dependency.slice = std::max(dependency.slice, earlier.index);
    dependency.*kind = true;
  }

  std::map<uint32_t, BufferHistory> histories_;
  Slice slice_{};
  std::map<uint32_t, Dependency> found_;
};

}  // namespace

std::vector<Dependencies> findDependencies(std::span<const TracedLaunch> launches) {
  Finder finder;
  std::vector<Dependencies> all(launches.size());
  for (uint32_t launch = 0; launch < launches.size(); ++launch) {
    for (uint32_t slice = 0; slice < launches[launch].footprint->slices.size(); ++slice)
      all[launch].push_back(finder.add(launches[launch], {launch, slice}));
  }
  return all;
}

}  // namespace twofold::tiling
