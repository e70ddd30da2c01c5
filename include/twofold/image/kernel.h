// The one kernel that an expression becomes. Not for programs.
#pragma once

#include <twofold/image/pixels.h>
#include <twofold/offload/parallel_for.h>

namespace twofold::image::detail {

using Item = offload::GroupItem<2>;

inline constexpr int kGroupWidth = 32;
inline constexpr int kGroupHeight = 4;

/// The strips of an expression whose results have the type T.
template <class Node, class T, bool IsFlat>
struct Layout {
  static constexpr Traits kTraits = Node::kTraits;
  static constexpr int kStep = IsFlat ? Node::Space::kChannels : 1;
  static constexpr int kKept = IsFlat ? kTraits.keptFlat : kTraits.kept;
  // As wide as the widest load, unless a thread would need too many registers.
  static constexpr int kGpuLanes =
      kTraits.hasWarp     ? 4
      : kTraits.hasFilter ? (kKept <= 8 ? 8 : 4)
                          : kChunkBytes / std::max(sizeof(T), sizeof(typename Node::Storage));
  // As long as all that it keeps fits the first cache.
  static constexpr int kCpuLanes = kKept == 0 && !kTraits.hasWarp ? 2048
                                   : kKept <= 8                   ? 512
                                   : kKept <= 64                  ? 256
                                                                  : 64;
  // Of an assignment. A filter reads more rows than it writes, and resizing prepares its columns,
  // once for each strip.
  static constexpr int kGpuRows =
      kTraits.hasFilter ? std::clamp(2 * kTraits.keptFlat + 2, 10, 32) : 1;
  static constexpr int kCpuRows = kTraits.hasFilter || kTraits.hasWarp ? 32 : 1;
  using OnGpu = Shape<true, kGpuLanes, kStep>;
  using OnCpu = Shape<false, kCpuLanes, kStep>;

  Layout(Size size, int rowsOfStrip)
      : lanes(size.width * kStep), height(size.height), rows(rowsOfStrip) {}

  offload::Groups<2> groups(offload::Agent agent) const {
    const int width = agent.isGpu() ? kGpuLanes : kCpuLanes;
    const offload::Range strips((lanes + width - 1) / width, (height + rows - 1) / rows);
    return agent.isGpu() ? strips.inGroupsOf(kGroupWidth, kGroupHeight) : strips.inGroupsOf(1, 1);
  }

  /// Calls `useRow(strip, y, valueOfLane)` for each row of the item's strip.
  template <class S, bool IsOneRow = false, class UseRow>
  void walk(const Node& node, const Item& item, const UseRow& useRow) const {
    if (!item.inRange()) return;
    const int x = item.x() * S::kLanes;
    const Strip strip{x, std::min(+S::kLanes, lanes - x), rows > 1};
    const int top = IsOneRow ? item.y() : item.y() * rows;
    const int bottom = IsOneRow ? top + 1 : std::min(top + rows, height);
    typename Node::template State<S> state;
    node.template start<S>(state, strip, top);
#pragma nounroll
    for (int y = top; y < bottom; ++y) {
      node.template load<S>(state, strip, y);
      useRow(strip, y, [&](int lane) { return node.template at<S>(state, lane); });
    }
  }

  int lanes, height, rows;
};

template <class Node, class T>
struct Assignment {
  using Space = Node::Space;
  using Strips = Layout<Node, T, Node::kTraits.isFlat>;
  static constexpr int kPerLane = Strips::OnCpu::template kChannels<Space>;
  static constexpr bool kIsExact = Node::kTraits.isExact && std::same_as<T, typename Node::Storage>;
  /// The elements of a row that a GPU's thread writes.
  static constexpr int kCount = Strips::kGpuLanes * kPerLane;
  static constexpr int kPerChunk = kChunkBytes / sizeof(T);
  /// Such threads would fill only half of a memory sector with each store, so they swap parts.
  static constexpr bool kSwaps =
      !Node::kTraits.hasFilter && kCount % kPerChunk == 0 && kCount != kPerChunk;

  void operator()(const Item& item) const {
    if (TWOFOLD_ON_GPU) return onGpu(item);
    using S = Strips::OnCpu;
    strips.template walk<S>(node, item, [&](Strip strip, int y, const auto& valueOf) {
      if (strip.goesDown) output.template prefetch<S>(strip, y + 1);
      // Twins would get no vectors if they logged each write.
      T* results = static_cast<T*>(offload::detail::twofoldWriting(
          output.row(y) + strip.x * kPerLane, sizeof(T) * strip.lanes * kPerLane));
      forLanes<S>(strip, [&](int lane) {
        const auto value = valueOf(lane);
        unrolled<kPerLane>(
            [&](int c) { results[lane * kPerLane + c] = toStorage<T, kIsExact>(value[c]); });
      });
    });
  }

  void onGpu(const Item& item) const {
    using S = Strips::OnGpu;
    struct alignas(kChunkBytes) Rows {
      T elements[kGroupHeight][kGroupWidth * kCount];
    };
    T* swapped = nullptr;
    if constexpr (kSwaps) swapped = offload::groupMemory<Rows>(item).elements[item.local().y];
    strips.template walk<S, Strips::kGpuRows == 1>(
        node, item, [&](Strip strip, int y, const auto& valueOf) {
          float values[kCount];
          forLanes<S>(strip, [&](int lane) {
            const auto value = valueOf(lane);
            unrolled<kPerLane>([&](int c) { values[lane * kPerLane + c] = value[c]; });
          });
          Packed<T, kCount> results;
          results.template assign<kIsExact>(values);
          if (kSwaps) return results.store(swapped + item.local().x * kCount);
          output.store(results, strip.x * kPerLane, y);
        });
    if constexpr (kSwaps) {
      item.barrier();
      if (item.y() >= strips.height) return;
      constexpr int kOfGroup = kGroupWidth * kCount;
      const int first = item.group().x * kOfGroup;
      const auto chunkAt = [&](int offset) {
        Packed<T, kPerChunk> chunk;
        chunk.load(swapped + offset);
        return chunk;
      };
      const int own = item.local().x * kPerChunk;
      if (output.holdsChunks(first, kOfGroup)) {
        return unrolled<kCount / kPerChunk>([&](int part) {
          const int offset = own + part * kGroupWidth * kPerChunk;
          chunkAt(offset).store(output.row(item.y()) + first + offset);
        });
      }
#pragma nounroll
      for (int offset = own; offset < kOfGroup; offset += kGroupWidth * kPerChunk)
        output.store(chunkAt(offset), first + offset, item.y());
    }
  }

  Node node;
  Pixels<Space, T> output;
  Strips strips;
};

template <class T, class Node>
void launchAssignment(Evaluation& evaluation, const Node& node, const Surface& output) {
  using Kernel = Assignment<Node, T>;
  const offload::Agent agent = evaluation.queue().agent();
  const int rows = agent.isGpu() ? Kernel::Strips::kGpuRows : Kernel::Strips::kCpuRows;
  const Kernel kernel{node, Pixels<typename Node::Space, T>(output), {output.size, rows}};
  offload::parallel_for(evaluation.queue(), kernel.strips.groups(agent), kernel, evaluation.name());
}

}  // namespace twofold::image::detail
