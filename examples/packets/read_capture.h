// Reads a pcap or pcapng file through libpcap.
#pragma once

#include <string>

#include "packets/rules.h"

namespace twofold::packets {

inline constexpr size_t kMostPackets = 1 << 25;

struct Capture {
  std::vector<Packet> packets;
  /// From the first packet. One that is stamped earlier than the one before it arrives with that.
  std::vector<double> seconds;
  /// Each packet's frame, counted from 1.
  std::vector<uint64_t> frames;
  /// On the frames that were left out.
  std::vector<std::string> notes;
};

/// Throws a UsageError that names the file, the frame and the cause.
Capture readCapture(const std::string& path);

}  // namespace twofold::packets
