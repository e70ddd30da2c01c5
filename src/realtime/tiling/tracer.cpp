#include "realtime/tiling/tracer.h"

#include <bit>

#include "manifest/trace_table.h"
#include "support/arithmetic.h"

namespace twofold::tiling {
namespace {

constexpr size_t kMostSlices = 1024;
/// For one argument's reads, or its writes, in one slice.
constexpr size_t kMostRuns = 32;
constexpr size_t kTableWords = size_t{4} << 20;
constexpr size_t kFewestSlots = 256;
constexpr uint32_t kWindowLines = uint32_t{1} << trace::kWindowShift;

struct KeyRun {
  uint32_t begin;
  uint32_t end;

  uint32_t window() const { return begin >> trace::kWindowShift; }
  auto operator<=>(const KeyRun&) const = default;
};

/// Sorts the runs, and joins those of one window that are at most `gap` apart.
void join(std::vector<KeyRun>& runs, uint32_t gap = 0) {
  std::ranges::sort(runs);
  std::vector<KeyRun> joined;
  for (const KeyRun& run : runs) {
    if (joined.empty() || joined.back().window() != run.window() ||
        uint64_t{joined.back().end} + gap < run.begin) {
      joined.push_back(run);
    } else {
      joined.back().end = std::max(joined.back().end, run.end);
    }
  }
  runs = std::move(joined);
}

// More lines than were touched can only add dependencies.
void compact(std::vector<KeyRun>& runs) {
  join(runs);
  std::vector<KeyRun> compacted;
  for (auto first = runs.begin(); first != runs.end();) {
    const auto last = std::find_if(
        first, runs.end(), [&](const KeyRun& run) { return run.window() != first->window(); });
    std::vector<KeyRun> window(first, last);
    for (uint32_t gap = 1; window.size() > kMostRuns; gap *= 2) join(window, gap);
    compacted.insert(compacted.end(), window.begin(), window.end());
    first = last;
  }
  runs = std::move(compacted);
}

class FootprintBuilder {
 public:
  explicit FootprintBuilder(const RecordedLaunch& launch)
      : length_(launch.groups.at(launch.cutAxis())),
        sliceLength_(divideRoundingUp(length_, kMostSlices)),
        slices_(divideRoundingUp(length_, sliceLength_)) {
    for (size_t axis = 0; axis < launch.cutAxis(); ++axis) stride_ *= launch.groups.at(axis);
  }

  void add(size_t firstGroup, std::span<const uint32_t> tables, size_t slots) {
    std::set<size_t> grown;
    for (size_t index = 0; index < tables.size() / slots; ++index) {
      const size_t slice = (firstGroup + index) / stride_ % length_ / sliceLength_;
      grown.insert(slice);
      for (const uint32_t key : tables.subspan(index * slots, slots)) {
        // The last key of all has no end; the one before it is just as stray.
        const uint32_t begin = std::min(key, UINT32_MAX - 1);
        if (key != 0) slices_[slice].push_back({begin, begin + 1});
      }
    }
    for (const size_t slice : grown) compact(slices_[slice]);
  }

  Footprint finish() const {
    Footprint footprint{static_cast<uint32_t>(length_), static_cast<uint32_t>(sliceLength_)};
    std::vector<KeyRun> all;
    for (const std::vector<KeyRun>& slice : slices_) {
      std::vector<LineRun>& runs = footprint.slices.emplace_back();
      for (const KeyRun& run : slice) {
        const uint32_t line = run.begin & ~trace::kWriteFlag;
        const uint32_t lines = run.end - run.begin;
        all.push_back({line, line + lines});
        runs.push_back({static_cast<uint16_t>(all.back().window() - 1), line != run.begin,
                        line % kWindowLines, line % kWindowLines + lines});
      }
    }
    join(all);
    for (const KeyRun& run : all) footprint.bytes += (run.end - run.begin) * trace::kLineBytes;
    return footprint;
  }

 private:
  size_t length_;
  size_t sliceLength_;
  size_t stride_ = 1;
  std::vector<std::vector<KeyRun>> slices_;
};

std::vector<size_t> bufferSizes(const RecordedLaunch& launch) {
  std::vector<size_t> sizes;
  for (const LaunchArgument& argument : launch.arguments) {
    if (argument.region) sizes.push_back(argument.region.range.size);
  }
  return sizes;
}

std::string whatDecidesTrace(const RecordedLaunch& launch, const KernelManifest& tracer) {
  std::string key = formatted("{} ", launch.grid.sharedBytes);
  for (size_t axis = 0; axis < 3; ++axis)
    key += formatted("{} {} ", launch.groups.at(axis), launch.groupSize.at(axis));
  key += std::to_string(launch.grid.dimensions);
  for (size_t index = 0; index < launch.arguments.size(); ++index) {
    const LaunchArgument& argument = launch.arguments[index];
    key += argument.region ? "*" : ",";
    if (tracer.arguments[index].read) key += bytesOf(argument.value);
  }
  return key;
}

uint64_t madeUpAddress(const RecordedLaunch& launch, size_t argument) {
  const auto before = std::ranges::count_if(
      std::span(launch.arguments).first(argument),
      [](const LaunchArgument& each) { return static_cast<bool>(each.region); });
  return launch.arguments[argument].region ? trace::addressOfBuffer(static_cast<uint32_t>(before))
                                           : 0;
}

}  // namespace

std::shared_ptr<const Footprint> Tracer::trace(const RecordedLaunch& launch) {
  const std::vector<size_t> sizes = bufferSizes(launch);
  if (sizes.size() > trace::kMostBuffers)
    throw Unprotectable(ReasonCode::UnsupportedLaunch,
                        formatted("it takes more than {} buffers", trace::kMostBuffers));
  // Half a window, so that an access in front of one buffer is not taken for one to another.
  if (std::ranges::any_of(sizes,
                          [](size_t size) { return size > kWindowLines / 2 * trace::kLineBytes; }))
    throw Unprotectable(ReasonCode::UnsupportedLaunch, "one of its buffers is larger than 2 GiB");
  const BuiltVariant& tracer = launch.onPart(Instrument::Trace, false);
  const std::pair key(&tracer, whatDecidesTrace(launch, tracer.manifest));
  auto found = known_.find(key);
  if (found == known_.end()) found = known_.emplace(key, run(launch, tracer)).first;
  if (!found->second)
    throw Unprotectable(ReasonCode::UnsupportedLaunch, "one of its groups touches too many lines");
  for (const std::vector<LineRun>& slice : found->second->slices) {
    for (const LineRun& run : slice) {
      if (run.argument >= sizes.size() || (run.end - 1) * trace::kLineBytes >= sizes[run.argument])
        throw Unprotectable(ReasonCode::UnsupportedLaunch, "it reaches outside its buffers");
    }
  }
  return found->second;
}

std::shared_ptr<const Footprint> Tracer::run(const RecordedLaunch& launch,
                                             const BuiltVariant& tracer) {
  FootprintBuilder builder(launch);
  size_t slots = kFewestSlots;
  for (size_t first = 0; first < volume(launch.groups);) {
    const size_t count = std::min(volume(launch.groups) - first, kTableWords / slots);
    if (count == 0) return nullptr;
    if (const auto tables = fillTables(launch, tracer, first, count, slots)) {
      builder.add(first, *tables, slots);
      first += count;
    } else {
      slots *= 4;
    }
  }
  return std::make_shared<const Footprint>(builder.finish());
}

std::optional<std::vector<uint32_t>> Tracer::fillTables(const RecordedLaunch& launch,
                                                        const BuiltVariant& tracer, size_t first,
                                                        size_t count, size_t slots) {
  if (!tables_)
    tables_ = device_->allocate((trace::kFirstTableWord + kTableWords) * sizeof(uint32_t), {});
  const bool ptx = device_->info().language == Language::Ptx;
  DeviceArguments arguments;
  for (const LaunchArgument& argument : launch.arguments) {
    const bool madeUp = ptx && argument.region;
    arguments.push_back(madeUp ? byValue(madeUpAddress(launch, arguments.size())) : argument.value);
  }
  const auto valueOf = [&](const ExtraParameter& parameter) -> DeviceArgument {
    switch (parameter.kind) {
      case Parameter::Trace: return tables_;
      case Parameter::TraceShift: return byValue(32 - std::countr_zero(slots));
      case Parameter::TraceBase: return byValue(madeUpAddress(launch, parameter.index));
      case Parameter::FirstGroup: return byValue(static_cast<uint32_t>(first));
      default: return byValue(static_cast<uint32_t>(launch.groups.at(parameter.index)));
    }
  };
  std::ranges::transform(tracer.manifest.extraParameters, std::back_inserter(arguments), valueOf);
  Grid grid = launch.grid;
  grid.local = grid.global = launch.groupSize;
  grid.global[0] *= count;

  queue_->zero(*tables_, 0, (trace::kFirstTableWord + count * slots) * sizeof(uint32_t));
  queue_->launch(*tracer.code, arguments, grid);
  if (readWords(*queue_, *tables_, trace::kOverflowWord, 1).front() != 0) return std::nullopt;
  return readWords(*queue_, *tables_, trace::kFirstTableWord, count * slots);
}

}  // namespace twofold::tiling
