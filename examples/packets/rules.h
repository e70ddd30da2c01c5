// Packets, the rules that they are classified by, and the plain classifier that checks the
// device's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace twofold::packets {

/// An IPv4 5-tuple, laid out as classify.cl reads it.
struct alignas(16) Packet {
  uint32_t source = 0;
  uint32_t destination = 0;
  uint16_t sourcePort = 0;
  uint16_t destinationPort = 0;
  uint32_t protocol = 0;

  bool operator==(const Packet&) const = default;
};

struct Masked {
  uint32_t value = 0;
  uint32_t mask = 0;

  bool accepts(uint32_t field) const { return ((field ^ value) & mask) == 0; }
  bool operator==(const Masked&) const = default;
};

inline Masked prefixOf(uint32_t address, uint32_t length) {
  const uint32_t mask = length == 0 ? 0 : UINT32_MAX << (32 - length);
  return {address & mask, mask};
}

struct PortRange {
  uint16_t low = 0;
  uint16_t high = UINT16_MAX;

  bool accepts(uint16_t port) const { return low <= port && port <= high; }
  bool operator==(const PortRange&) const = default;
};

struct Rule {
  Masked source;
  Masked destination;
  PortRange sourcePorts;
  PortRange destinationPorts;
  Masked protocol;

  bool operator==(const Rule&) const = default;
};

inline constexpr size_t kMostRules = 1 << 17;
inline constexpr int32_t kNoRule = -1;

/// For each packet, the index of the first rule that accepts it, by trying them in turn.
std::vector<int32_t> classifyOnHost(std::span<const Rule> rules, std::span<const Packet> packets);

/// Overlapping rules among a few networks, as in an access list.
std::vector<Rule> generateRules(size_t count, uint32_t seed);
/// Most lie within some rule, and often at an end of its port ranges; the rest lie just outside.
std::vector<Packet> generatePackets(std::span<const Rule> rules, size_t count, uint32_t seed);

}  // namespace twofold::packets
