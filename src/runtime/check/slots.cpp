#include "runtime/check/slots.h"

#include <algorithm>
#include <bit>

#include "manifest/control_block.h"

namespace twofold {

LaunchSite Slots::offer(Queue& queue, uint32_t chunks, size_t mailBytes) {
  checker_->prepare();
  if (!control_) {
    const uint32_t version = units_->sidesVersion();
    control_ = checker_->createControlBlock(units_->sides(), count_);
    sidesVersion_ = version;
  }
  if (isFull()) {
    zeroWords(queue, *control_, checker_->slotOffset(0), size_t{count_} * checker_->slotWords());
    next_ = 0;
  }
  if (chunks > recordCapacity_) {
    checkDeferred(queue);
    // With room for many launches whose checks are deferred.
    const uint32_t capacity = std::max(std::bit_ceil(chunks), count_ > 1 ? 4096U : 1U);
    records_ = checker_->createRecords(capacity);
    recordCapacity_ = capacity;
  }
  if (mailBytes > mailBytes_) {
    mail_ = checker_->device().allocate(std::bit_ceil(mailBytes), {});
    mailBytes_ = std::bit_ceil(mailBytes);
  }
  return {
      .control = control_, .records = records_, .slot = checker_->slotOffset(next_), .mail = mail_};
}

void Slots::placeRecords(Queue& queue, LaunchSite& site, uint32_t chunks) {
  if (deferred_ && (deferred_->first.records != site.records || site.records != records_ ||
                    deferred_->endRecord + 2 * chunks > 2 * recordCapacity_)) {
    checkDeferred(queue);
  }
  site.firstRecord = deferred_ ? deferred_->endRecord : 0;
}

void Slots::updateSides(Queue& queue) {
  const uint32_t version = units_->sidesVersion();
  if (sidesVersion_ == version) return;
  writeWords(queue, *control_, layout::kSideTable, units_->sides());
  sidesVersion_ = version;
}

void Slots::mergeSides(Queue& queue) {
  std::vector<uint32_t> anywhere = units_->sides();
  std::ranges::replace_if(anywhere, [](uint32_t side) { return side < 2; }, layout::kSideByGroup);
  sidesVersion_.reset();
  writeWords(queue, *control_, layout::kSideTable, anywhere);
}

void Slots::deferCheck(const LaunchSite& site, uint32_t chunks) {
  if (!deferred_) deferred_ = Deferred{site};
  deferred_->lastSlot = site.slot;
  deferred_->mostChunks = std::max(deferred_->mostChunks, chunks);
  deferred_->endRecord = site.firstRecord + 2 * chunks;
}

void Slots::checkDeferred(Queue& queue) {
  if (!deferred_) return;
  checker_->checkDeferred(queue, deferred_->first, deferred_->lastSlot, deferred_->mostChunks);
  deferred_.reset();
}

void Slots::liftHalt(Queue& queue) const { zeroWords(queue, *control_, layout::kHalt, 1); }

void Slots::clear(Queue& queue, const LaunchSite& site, uint32_t chunks) const {
  liftHalt(queue);
  zeroWords(queue, *control_, site.slot, checker_->slotWords());
  if (chunks == 0) return;
  zeroWords(queue, *site.records, size_t{site.firstRecord} * layout::kRecordWords,
            size_t{2} * chunks * layout::kRecordWords);
}

void Slots::clearAll(Queue& queue) {
  deferred_.reset();
  next_ = 0;
  sidesVersion_.reset();
  if (control_) zeroWords(queue, *control_, 0, checker_->slotOffset(count_));
  if (recordCapacity_ != 0)
    zeroWords(queue, *records_, 0, size_t{2} * recordCapacity_ * layout::kRecordWords);
}

void Slots::discard() {
  deferred_.reset();
  control_.reset();
  next_ = 0;
  distrustRecords();
}

}  // namespace twofold
