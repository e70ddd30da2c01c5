#include "realtime/service/batcher.h"

#include <algorithm>
#include <utility>

#include "support/arithmetic.h"

namespace twofold::service {

Batcher::Batcher(Engine& engine, const ItemFunction& function, const ServiceOptions& options,
                 Controller controller)
    : engine_(&engine),
      layout_(engine.layout()),
      itemBytes_(function.itemBytes),
      resultBytes_(function.resultBytes),
      options_(options),
      controller_(std::move(controller)) {
  ringOf(Priority::High).firstSlot = options.capacity;
  for (uint32_t group = 0; group < layout_.groups; ++group) busy_.push_back({group});
}

size_t Batcher::put(std::span<const std::byte> items, Priority priority) {
  Ring& ring = ringOf(priority);
  RingCounts& counts = ring.counts;
  const size_t offered = items.size() / itemBytes_;
  const size_t count = std::min(offered, options_.capacity - (counts.accepted - counts.collected));
  const std::span slots(layout_.items + ring.firstSlot * itemBytes_,
                        options_.capacity * itemBytes_);
  const auto tail = slots.subspan(counts.accepted % options_.capacity * itemBytes_);
  const size_t inTail = std::min(count * itemBytes_, tail.size());
  std::copy_n(items.data(), inTail, tail.data());
  std::copy_n(items.data() + inTail, count * itemBytes_ - inTail, slots.data());
  counts.accepted += count;
  const size_t dropped = options_.overload == Overload::Drop ? offered - count : 0;
  counts.dropped += dropped;
  newArrivals_ += count + dropped;
  return count;
}

size_t Batcher::take(std::span<std::byte> results, Priority priority) {
  Ring& ring = ringOf(priority);
  const size_t count = std::min(results.size() / resultBytes_, ring.served - ring.counts.collected);
  const std::span slots(layout_.results + ring.firstSlot * resultBytes_,
                        options_.capacity * resultBytes_);
  const auto tail = slots.subspan(ring.counts.collected % options_.capacity * resultBytes_);
  const size_t inTail = std::min(count * resultBytes_, tail.size());
  std::copy_n(tail.data(), inTail, results.data());
  std::copy_n(slots.data(), count * resultBytes_ - inTail, results.data() + inTail);
  ring.counts.collected += count;
  return count;
}

void Batcher::flush() {
  Ring& normal = ringOf(Priority::Normal);
  normal.flushed = normal.counts.accepted;
}

void Batcher::advance(HostClock::time_point now) {
  reap();
  controller_.observe(now, std::exchange(newArrivals_, 0));
  engine_->tend(now, std::ranges::any_of(rings_, [](const Ring& ring) {
                  return ring.served != ring.counts.accepted;
                }));
  if (fillingSince_ && std::chrono::duration_cast<std::chrono::microseconds>(
                           now - *fillingSince_) >= options_.longestWait) {
    flush();
  }
  const Ring& normal = ringOf(Priority::Normal);
  const uint64_t startedBefore = normal.started;
  startBatches(Priority::High, 1);
  startBatches(Priority::Normal, controller_.batch());
  if (normal.started != startedBefore) fillingSince_.reset();
  if (normal.started != normal.counts.accepted && !fillingSince_) fillingSince_ = now;
}

void Batcher::reap() {
  for (size_t index = 0; index < busy_.size();) {
    const Assignment assignment = busy_[index];
    if (!engine_->isFree(assignment.group)) {
      ++index;
      continue;
    }
    busy_.erase(busy_.begin() + static_cast<ptrdiff_t>(index));
    free_.push_back(assignment.group);
    if (!assignment.ring) continue;
    Ring& ring = *assignment.ring;
    --ring.busyGroups;
    const auto oldest = std::ranges::find(busy_, &ring, &Assignment::ring);
    ring.served = oldest == busy_.end() ? ring.started : oldest->position;
  }
}

size_t Batcher::groupsFor(Priority priority) {
  if (priority == Priority::High) return free_.size();
  const size_t held = options_.reservedGroups -
                      std::min(options_.reservedGroups, ringOf(Priority::High).busyGroups);
  // If other work keeps most groups off the device, the normal ring still gets one.
  const size_t least = ringOf(Priority::Normal).busyGroups == 0 && !free_.empty() ? 1 : 0;
  return free_.size() > held ? free_.size() - held : least;
}

// A backlog does not leave `fewest` at a time: it fills a group, and beyond that is spread evenly.
void Batcher::startBatches(Priority priority, uint32_t fewest) {
  Ring& ring = ringOf(priority);
  while (const size_t waiting = ring.counts.accepted - ring.started) {
    const size_t groups = groupsFor(priority);
    if (groups == 0 || (waiting < fewest && ring.started >= ring.flushed)) return;
    const size_t wanted =
        std::max<size_t>({fewest, layout_.groupSize, divideRoundingUp(waiting, groups)});
    const auto slot = static_cast<uint32_t>(ring.started % options_.capacity);
    const auto whole =
        static_cast<uint32_t>(std::min<size_t>({wanted, waiting, controller_.largestBatch()}));
    const uint32_t count = std::min(whole, options_.capacity - slot);
    // What the ring's end cuts off has waited already.
    ring.flushed = std::max(ring.flushed, ring.started + whole);
    engine_->start(free_.front(), {ring.firstSlot + slot, count});
    busy_.push_back({free_.front(), &ring, ring.started});
    free_.pop_front();
    ring.started += count;
    ++ring.busyGroups;
    ++ring.counts.batches;
  }
}

}  // namespace twofold::service
