// Builds the tables of classify.cl.
#include "packets/classifier.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace twofold {
namespace embedded {
std::string_view classifierSource();
std::string_view classifierPtx();
}  // namespace embedded

namespace packets {
namespace {

constexpr size_t kPorts = 1 << 16;
constexpr size_t kHeaderWords = 4;
constexpr size_t kBlock = 128;
constexpr size_t kWordsInBlock = kBlock / 32;
constexpr size_t kByteRows = size_t{9} * 256;
constexpr size_t kMostTableBytes = size_t{256} << 20;

/// The ports at which the set of accepting rules may change.
std::vector<uint32_t> portEdges(std::span<const Rule> rules, PortRange Rule::* field) {
  std::vector<uint32_t> edges{0, kPorts};
  for (const Rule& rule : rules)
    edges.insert(edges.end(), {(rule.*field).low, (rule.*field).high + 1U});
  std::ranges::sort(edges);
  edges.erase(std::ranges::unique(edges).begin(), edges.end());
  return edges;
}

size_t blocksFor(size_t bits) { return (bits + kBlock - 1) / kBlock; }

/// The rule behind each bit: sorted into blocks by address, and within a block by priority.
std::vector<uint32_t> arrange(std::span<const Rule> rules) {
  std::vector<uint32_t> order(rules.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t index) {
    const Rule& rule = rules[index];
    return std::tuple(rule.destination.value, rule.destination.mask, rule.source.value, index);
  });
  for (size_t first = 0; first < order.size(); first += kBlock)
    std::ranges::sort(std::span(order).subspan(first, std::min(kBlock, order.size() - first)));
  return order;
}

class Tables {
 public:
  explicit Tables(std::span<const Rule> rules)
      : blocks_(blocksFor(rules.size())),
        rowWords_((blocks_ + blocksFor(blocks_)) * kWordsInBlock) {
    const std::vector<uint32_t> sourceEdges = portEdges(rules, &Rule::sourcePorts);
    const std::vector<uint32_t> destinationEdges = portEdges(rules, &Rule::destinationPorts);
    const size_t portRows = sourceEdges.size() + destinationEdges.size() - 2;
    if ((kByteRows + portRows) * rowWords_ * sizeof(uint32_t) > kMostTableBytes) {
      throw UsageError(std::to_string(rules.size()) + " rules that cut the ports into " +
                       std::to_string(portRows) + " ranges need more than 256 MiB of tables");
    }
    words_.resize(kHeaderWords + 2 * kPorts);
    for (const uint32_t index : arrange(rules)) {
      rules_.push_back(rules[index]);
      words_.push_back(index);
    }
    words_.resize(kHeaderWords + 2 * kPorts + blocks_ * kBlock);
    words_[0] = static_cast<uint32_t>(blocks_);
    words_[1] = static_cast<uint32_t>(rowWords_ / 2);
    words_[2] = static_cast<uint32_t>(words_.size() / 2);
    addBytes(&Rule::source, 4);
    addBytes(&Rule::destination, 4);
    addBytes(&Rule::protocol, 1);
    addPorts(&Rule::sourcePorts, sourceEdges, kHeaderWords);
    addPorts(&Rule::destinationPorts, destinationEdges, kHeaderWords + kPorts);
  }

  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(words_)); }

 private:
  uint32_t addRow(const auto& accepts) {
    const size_t start = words_.size();
    words_.resize(start + rowWords_);
    const auto set = [&](size_t bit) { words_[start + bit / 32] |= 1U << bit % 32; };
    for (size_t index = 0; index < rules_.size(); ++index) {
      if (!accepts(rules_[index])) continue;
      set(index);
      set(blocks_ * kBlock + index / kBlock);
    }
    return rows_++;
  }

  void addBytes(Masked Rule::* field, uint32_t count) {
    for (uint32_t shift = 0; shift < 8 * count; shift += 8) {
      for (uint32_t value = 0; value < 256; ++value) {
        addRow([&](const Rule& rule) {
          return Masked{(rule.*field).value, (rule.*field).mask & 0xffU << shift}.accepts(value
                                                                                          << shift);
        });
      }
    }
  }

  void addPorts(PortRange Rule::* field, std::span<const uint32_t> edges, size_t indexStart) {
    for (size_t edge = 0; edge + 1 < edges.size(); ++edge) {
      const auto port = static_cast<uint16_t>(edges[edge]);
      const uint32_t row = addRow([&](const Rule& rule) { return (rule.*field).accepts(port); });
      std::fill_n(&words_[indexStart + port], edges[edge + 1] - port, row);
    }
  }

  std::vector<Rule> rules_;
  size_t blocks_;
  size_t rowWords_;
  uint32_t rows_ = 0;
  std::vector<uint32_t> words_;
};

}  // namespace

ItemFunction createClassifier(Session& session, std::span<const Rule> rules) {
  const Tables tables(rules);
  const Buffer buffer = session.createBuffer(tables.bytes().size());
  session.write(buffer, tables.bytes());
  const bool onCuda = session.deviceName().ends_with("(CUDA)");
  return {std::string(onCuda ? embedded::classifierPtx() : embedded::classifierSource()),
          "classify", sizeof(Packet), sizeof(int32_t), buffer};
}

}  // namespace packets
}  // namespace twofold
