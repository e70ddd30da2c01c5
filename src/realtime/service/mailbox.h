// The host-visible words through which the host and each group talk. PCIe has no atomics between
// them, so a word is written from one side only. This file is also compiled as OpenCL C.
#ifndef TWOFOLD_REALTIME_SERVICE_MAILBOX_H
#define TWOFOLD_REALTIME_SERVICE_MAILBOX_H

// NOLINTBEGIN(performance-enum-size): shared with OpenCL C
#ifdef __cplusplus
namespace twofold::service {
#endif

// Offsets in 64-bit words, far enough apart that no two share a cache line.
enum {
  // The host changes it while it is alive.
  kMailHeartbeat = 0,
  // Set by a group that has given up on the host.
  kMailTimedOut = 16,
  kMailBoxes = 32,
  kMailBoxWords = 32,
  // In a box: the host's latest order, and the latest that the group has carried out.
  kMailOrder = 0,
  kMailDone = 16,
};

// An order is one word, so that one read over the bus fetches it. The low half is its first slot.
enum {
  kOrderCountShift = 32,
  kOrderCountMask = 0xffffff,
  // Differs between one order and the next.
  kOrderToggleBit = 62,
  // Asks the group to end once it has nothing to do.
  kOrderStopBit = 63,
};

#ifdef __cplusplus
}  // namespace twofold::service
#endif
// NOLINTEND(performance-enum-size)

#endif
