// From a whole expression to a few numbers. Each is fused with the expression, and waits.
#pragma once

#include <array>

#include <twofold/image/view.h>
#include <twofold/offload/atomic.h>

namespace twofold::image {

struct Statistics {
  double sum, mean;
  /// These two pass over NaN.
  float min, max;
};

inline constexpr int kMaxBins = 2048;

/// Equal parts of [low, high). Values outside are not counted.
struct Bins {
  int count = 256;
  float low = 0;
  float high = 256;
};

namespace detail {

template <class Node>
struct Scan {
  using Strips = Layout<Node, typename Node::Storage, false>;
  static constexpr int kChannels = Node::Space::kChannels;

  Scan(const Node& source, Size size, offload::Agent agent)
      : node(source), strips(size, agent.isGpu() ? std::max(8, size.height / 256) : 64) {}

  /// Calls `visit(channel, value)` for all of the item's pixels, in order.
  template <class Visit>
  void operator()(const Item& item, const Visit& visit) const {
    const auto visitPixel = [&](const auto& value) {
      unrolled<kChannels>([&](int channel) { visit(channel, value[channel]); });
    };
    if (TWOFOLD_ON_GPU) {
      using S = Strips::OnGpu;
      return strips.template walk<S>(node, item, [&](Strip strip, int, const auto& valueOf) {
        unrolled<S::kLanes>([&](int lane) {
          if (lane < strip.lanes) visitPixel(valueOf(lane));
        });
      });
    }
    using S = Strips::OnCpu;
    strips.template walk<S>(node, item, [&](Strip strip, int, const auto& valueOf) {
      for (int lane = 0; lane < strip.lanes; ++lane) visitPixel(valueOf(lane));
    });
  }

  Node node;
  Strips strips;
};

inline int groupsIn(const offload::Groups<2>& groups, int axis) {
  return static_cast<int>((groups.range[axis] + groups.size[axis] - 1) / groups.size[axis]);
}

}  // namespace detail

/// Folds each channel. `add(total, value)` takes a float in, `merge(total, other)` another total,
/// and `empty` is the total of nothing. The order is fixed for an agent, so results repeat.
template <Expression E, class Total, class Add, class Merge>
auto reduce(const E& operand, const Total& empty, const Add& add, const Merge& merge,
            offload::KernelName name = std::source_location::current()) {
  using namespace detail;
  static_assert(std::is_trivially_copyable_v<Total> && sizeof(Total) <= 64,
                "a total is copied byte by byte, and may have 64 bytes");
  constexpr int kChannels = E::Space::kChannels;
  constexpr int kItems = kGroupWidth * kGroupHeight;
  using Totals = std::array<Total, kChannels>;
  const auto mergeAll = [merge](Totals& totals, const Totals& other) {
    unrolled<kChannels>([&](int channel) { merge(totals[channel], other[channel]); });
  };
  Totals nothing;
  nothing.fill(empty);

  Evaluation evaluation(*operand.context(), nullptr, name);
  offload::Queue& queue = evaluation.queue();
  const Scan scan(operand.lower(evaluation, true), operand.size(), queue.agent());
  const offload::Groups<2> groups = scan.strips.groups(queue.agent());
  const Size count{groupsIn(groups, 0), groupsIn(groups, 1)};
  const Surface surface = evaluation.temporary(count, sizeof(Totals));
  auto* ofGroups = reinterpret_cast<Totals*>(surface.data);
  const auto kernel = [=](const Item& item) {
    Totals totals = nothing;
    scan(item, [&](int channel, float value) { add(totals[channel], value); });
    if (TWOFOLD_ON_GPU) {
      auto& ofItems = offload::groupMemory<std::array<Totals, kItems>>(item);
      const int own = item.localIndex();
      for (int half = kItems / 2; half > 0; half /= 2) {
        if (own >= half && own < 2 * half) ofItems[own] = totals;
        item.barrier();
        if (own < half) mergeAll(totals, ofItems[own + half]);
      }
    }
    if (item.localIndex() == 0) ofGroups[item.group().y * count.width + item.group().x] = totals;
  };
  offload::parallel_for(queue, groups, kernel, name);

  std::vector<Totals> parts(size_t{1} * count.width * count.height);
  queue.copy(parts.data(), ofGroups, parts.size() * sizeof(Totals)).wait();
  for (const Totals& part : parts) mergeAll(nothing, part);
  return nothing;
}

/// Of each channel.
template <Expression E>
auto statistics(const E& operand, offload::KernelName name = std::source_location::current()) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const auto merge = [](Statistics& total, const Statistics& other) {
    total = {total.sum + other.sum, 0, detail::smaller(other.min, total.min),
             detail::larger(other.max, total.max)};
  };
  const auto add = [merge](Statistics& total, float x) { merge(total, {x, 0, x, x}); };
  auto totals = reduce(operand, Statistics{0, 0, kInfinity, -kInfinity}, add, merge, name);
  const Size size = operand.size();
  for (Statistics& total : totals) total.mean = total.sum / size.width / size.height;
  return totals;
}

/// The counts of each channel. Values are not rounded first; as<uint8_t>() does that.
template <Expression E>
auto histogram(const E& operand, Bins bins = {},
               offload::KernelName name = std::source_location::current()) {
  using namespace detail;
  constexpr int kChannels = E::Space::kChannels;
  const float scale = static_cast<float>(bins.count) / (bins.high - bins.low);
  require(bins.count >= 1 && bins.count <= kMaxBins, "a histogram has 1 to 2048 bins");
  require(scale > 0 && scale <= std::numeric_limits<float>::max(),
          "the range of a histogram must be finite, with low below high");

  Evaluation evaluation(*operand.context(), nullptr, name);
  offload::Queue& queue = evaluation.queue();
  const Scan scan(operand.lower(evaluation, true), operand.size(), queue.agent());
  const offload::Groups<2> groups = scan.strips.groups(queue.agent());
  const int groupCount = groupsIn(groups, 0) * groupsIn(groups, 1);
  const int end = kChannels * bins.count;
  const size_t bytes = end * sizeof(uint32_t);
  // Atomic sums would be an update in place, which a GPU could not run again after a fault.
  auto* ofGroups = reinterpret_cast<uint32_t*>(evaluation.temporary({groupCount, 1}, bytes).data);
  auto* counts = reinterpret_cast<uint32_t*>(evaluation.temporary({1, 1}, bytes).data);
  const auto kernel = [=](const Item& item) {
    uint32_t* ofGroup = offload::launchMemory<uint32_t>(item).data();
    const int items = item.groupSize().x * item.groupSize().y;
    for (int bin = item.localIndex(); bin < end; bin += items) ofGroup[bin] = 0;
    // On the CPU a group is one item.
    if (TWOFOLD_ON_GPU) item.barrier();
    scan(item, [&](int channel, float value) {
      if (!(value >= bins.low && value < bins.high)) return;
      const int bin = std::min(static_cast<int>((value - bins.low) * scale), bins.count - 1);
      offload::atomically<offload::Scope::Group>(ofGroup[channel * bins.count + bin]).add(1);
    });
    if (TWOFOLD_ON_GPU) item.barrier();
    const int64_t group = item.group().y * item.groupCount().x + item.group().x;
    for (int bin = item.localIndex(); bin < end; bin += items)
      ofGroups[group * end + bin] = ofGroup[bin];
  };
  offload::parallel_for(queue, groups.withMemory(bytes), kernel, name);
  const auto addUp = [=](int bin) {
    uint32_t sum = 0;
    for (int64_t group = 0; group < groupCount; ++group) sum += ofGroups[group * end + bin];
    counts[bin] = sum;
  };
  offload::parallel_for(queue, end, addUp, name);
  std::vector<uint32_t> all(end);
  queue.copy(all.data(), counts, bytes).wait();

  std::array<std::vector<uint32_t>, kChannels> result;
  for (int channel = 0; channel < kChannels; ++channel) {
    const std::span part = std::span(all).subspan(size_t{1} * channel * bins.count, bins.count);
    result[channel].assign(part.begin(), part.end());
  }
  return result;
}

}  // namespace twofold::image
