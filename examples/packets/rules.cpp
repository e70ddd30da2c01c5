#include "packets/rules.h"

#include <algorithm>
#include <array>
#include <random>

namespace twofold::packets {
namespace {

class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}

  uint32_t word() { return static_cast<uint32_t>(engine_()); }
  size_t below(size_t limit) { return word() % limit; }
  auto among(const auto& choices) { return choices[below(choices.size())]; }

  uint32_t within(const Masked& field) {
    return (field.value & field.mask) | (word() & ~field.mask);
  }
  uint16_t within(const PortRange& range) {
    const auto inside = static_cast<uint16_t>(range.low + below(range.high - range.low + 1U));
    return among(std::array{range.low, range.high, inside, inside});
  }

 private:
  std::mt19937 engine_;
};

PortRange generatePorts(Dice& dice) {
  const uint16_t service =
      dice.among(std::to_array<uint16_t>({22, 25, 53, 80, 123, 443, 1521, 5060}));
  const auto low = static_cast<uint16_t>(1024 + 100 * dice.below(200));
  return dice.among(std::to_array<PortRange>(
      {{}, {1024, UINT16_MAX}, {service, service}, {low, static_cast<uint16_t>(low + 149)}}));
}

}  // namespace

std::vector<int32_t> classifyOnHost(std::span<const Rule> rules, std::span<const Packet> packets) {
  std::vector<int32_t> found;
  found.reserve(packets.size());
  for (const Packet& packet : packets) {
    const auto first = std::ranges::find_if(rules, [&](const Rule& rule) {
      return rule.source.accepts(packet.source) && rule.destination.accepts(packet.destination) &&
             rule.sourcePorts.accepts(packet.sourcePort) &&
             rule.destinationPorts.accepts(packet.destinationPort) &&
             rule.protocol.accepts(packet.protocol);
    });
    found.push_back(first == rules.end() ? kNoRule : static_cast<int32_t>(first - rules.begin()));
  }
  return found;
}

std::vector<Rule> generateRules(size_t count, uint32_t seed) {
  Dice dice(seed);
  std::vector<Masked> networks(32);
  for (Masked& network : networks) network = prefixOf(dice.word(), 16);
  const auto prefix = [&] {
    const uint32_t length = dice.among(std::array{8U, 16U, 19U, 24U, 24U, 27U, 32U, 32U});
    return prefixOf(dice.within(dice.among(networks)), length);
  };
  std::vector<Rule> rules(count);
  for (Rule& rule : rules) {
    rule = {dice.below(8) == 0 ? Masked{} : prefix(), prefix(),
            dice.below(4) == 0 ? generatePorts(dice) : PortRange{}, generatePorts(dice),
            dice.among(std::to_array<Masked>({{6, 0xff}, {6, 0xff}, {17, 0xff}, {}}))};
  }
  return rules;
}

std::vector<Packet> generatePackets(std::span<const Rule> rules, size_t count, uint32_t seed) {
  Dice dice(seed);
  std::vector<Packet> packets(count);
  for (Packet& packet : packets) {
    const Rule rule = dice.among(rules);
    packet = {dice.within(rule.source), dice.within(rule.destination),
              dice.within(rule.sourcePorts), dice.within(rule.destinationPorts),
              dice.within(rule.protocol) & 0xff};
    switch (dice.below(40)) {
      case 0: packet.source ^= 1U << dice.below(32); break;
      case 1: packet.destination ^= 1U << dice.below(32); break;
      case 2: packet.sourcePort = static_cast<uint16_t>(rule.sourcePorts.low - 1); break;
      case 3: packet.destinationPort = static_cast<uint16_t>(rule.destinationPorts.high + 1); break;
      default: break;
    }
  }
  return packets;
}

}  // namespace twofold::packets
