#include "packets/read_frame.h"

#include <algorithm>
#include <array>

namespace twofold::packets {
namespace {

using Bytes = std::span<const uint8_t>;
using Parsed = std::variant<Packet, std::string_view>;

constexpr std::string_view kOtherProtocol = "not IPv4";
constexpr std::string_view kCutShort = "cut short within the headers";
constexpr std::string_view kDamaged = "a damaged IPv4 header";

uint16_t halfAt(Bytes bytes, size_t offset) {
  return static_cast<uint16_t>(bytes[offset] << 8 | bytes[offset + 1]);
}

uint32_t wordAt(Bytes bytes, size_t offset) {
  return uint32_t{halfAt(bytes, offset)} << 16 | halfAt(bytes, offset + 2);
}

Parsed parseIpv4(Bytes bytes) {
  constexpr size_t kShortestHeader = 20;
  // TCP, UDP, DCCP, SCTP and UDP-Lite.
  constexpr std::array kHavePorts{6U, 17U, 33U, 132U, 136U};
  if (bytes.size() < kShortestHeader) return kCutShort;
  const size_t header = size_t{4} * (bytes[0] & 15U);
  if (bytes[0] >> 4 != 4 || header < kShortestHeader) return kDamaged;
  Packet packet{
      .source = wordAt(bytes, 12), .destination = wordAt(bytes, 16), .protocol = bytes[9]};
  const bool isLaterFragment = (halfAt(bytes, 6) & 0x1fff) != 0;
  if (isLaterFragment || std::ranges::count(kHavePorts, packet.protocol) == 0) return packet;
  // The length is 0 where a network card was left to cut the packet up.
  if (const size_t length = halfAt(bytes, 2); length != 0 && length < header + 4) return kDamaged;
  if (bytes.size() < header + 4) return kCutShort;
  packet.sourcePort = halfAt(bytes, header);
  packet.destinationPort = halfAt(bytes, header + 2);
  return packet;
}

Parsed parseByEtherType(Bytes frame, size_t typeAt, size_t payloadAt) {
  constexpr uint16_t kIpv4 = 0x0800;
  constexpr std::array kVlanTags{0x8100, 0x88a8, 0x9100};
  for (; frame.size() >= payloadAt; typeAt = payloadAt + 2, payloadAt += 4) {
    const uint16_t type = halfAt(frame, typeAt);
    if (type == kIpv4) return parseIpv4(frame.subspan(payloadAt));
    if (std::ranges::count(kVlanTags, type) == 0) return kOtherProtocol;
  }
  return kCutShort;
}

}  // namespace

Parsed parseFrame(Link link, Bytes frame) {
  if (link == Link::Ethernet) return parseByEtherType(frame, 12, 14);
  if (link == Link::LinuxCooked) return parseByEtherType(frame, 14, 16);
  if (link == Link::LinuxCooked2) return parseByEtherType(frame, 0, 20);
  if (frame.size() < 4) return kCutShort;
  if (link == Link::RawIp) return frame[0] >> 4 == 6 ? kOtherProtocol : parseIpv4(frame);
  // AF_INET, in the byte order of whoever captured it.
  const uint32_t family = wordAt(frame, 0);
  return family == 2 || family == 2U << 24 ? parseIpv4(frame.subspan(4)) : kOtherProtocol;
}

}  // namespace twofold::packets
