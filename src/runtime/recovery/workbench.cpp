#include "runtime/recovery/workbench.h"

#include "runtime/launch/chunking.h"

namespace twofold {

const LaunchSite& Workbench::freshSite(Queue& queue) {
  if (site_.control) {
    zeroWords(queue, *site_.control, 0, checker.slotOffset(1));
  } else {
    site_ = {checker.createControlBlock({}, 1), checker.createRecords(kMaxGridChunks),
             checker.slotOffset(0), 1};
  }
  return site_;
}

std::vector<std::byte> Workbench::read(Queue& queue, Memory& memory, ByteRange range) {
  if (range.size > stagingBytes_) {
    staging_ = checker.device().allocate(range.size, {});
    stagingBytes_ = range.size;
  }
  queue.copy(memory, range.offset, *staging_, 0, range.size);
  std::vector<std::byte> bytes(range.size);
  queue.read(*staging_, 0, bytes);
  return bytes;
}

}  // namespace twofold
