// The device memory in which the launches of one queue report: a control block with a slot for each
// launch in flight, the records of their chunks, and the mail of paired groups. Only the thread
// that has the queue's turn may call it, and its calls may wait.
#pragma once

#include "runtime/check/checker.h"
#include "runtime/units/units.h"

namespace twofold {

class Slots {
 public:
  /// `count` launches can be in flight.
  Slots(Checker& checker, Units& units, uint32_t count)
      : checker_(&checker), units_(&units), count_(count) {}

  /// Then all launches must have their verdicts before the next takes a slot.
  bool isFull() const { return next_ == count_; }
  /// The next slot, with room for the launch. It stays the next until take().
  LaunchSite offer(Queue& queue, uint32_t chunks, size_t mailBytes);
  void take() { ++next_; }

  /// Call each time before a launch is enqueued. Chooses where its records go.
  void placeRecords(Queue& queue, LaunchSite& site, uint32_t chunks);
  /// Call before a self-placed launch, which reads the side of its unit from the control block.
  void updateSides(Queue& queue);
  /// Lets the replicas run on any units, until the next updateSides.
  void mergeSides(Queue& queue);

  /// For a launch whose last group compares its records, and halts the queue if need be. The
  /// checker sees many such launches at once, in checkDeferred.
  void deferCheck(const LaunchSite& site, uint32_t chunks);
  void checkDeferred(Queue& queue);

  void liftHalt(Queue& queue) const;
  /// Makes the site as it was before its launch, and lifts the halt.
  void clear(Queue& queue, const LaunchSite& site, uint32_t chunks) const;
  /// Frees all slots, and zeroes everything.
  void clearAll(Queue& queue);
  /// For when a launch that was not counted may have left records.
  void distrustRecords() { recordCapacity_ = 0; }
  /// For when the device may not answer. Starts over with new memory.
  void discard();

 private:
  struct Deferred {
    LaunchSite first;
    uint32_t lastSlot = 0;
    uint32_t mostChunks = 0;
    uint32_t endRecord = 0;
  };

  Checker* checker_;
  Units* units_;
  uint32_t count_;
  uint32_t next_ = 0;
  std::shared_ptr<Memory> control_;
  /// Of the side table in the control block.
  std::optional<uint32_t> sidesVersion_;
  std::shared_ptr<Memory> records_;
  uint32_t recordCapacity_ = 0;
  std::shared_ptr<Memory> mail_;
  size_t mailBytes_ = 0;
  std::optional<Deferred> deferred_;
};

}  // namespace twofold
