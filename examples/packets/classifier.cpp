// Builds the tables of classify.cl.
#include "packets/classifier.h"

#include <algorithm>

namespace twofold {
namespace embedded {
std::string_view classifierSource();
std::string_view classifierPtx();
}  // namespace embedded

namespace packets {
namespace {

constexpr size_t kPorts = 1 << 16;
constexpr size_t kHeaderWords = 8;
constexpr size_t kWordsInPart = 8;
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

class Tables {
 public:
  explicit Tables(std::span<const Rule> rules)
      : rules_(rules), rowWords_((rules.size() + 255) / 256 * kWordsInPart) {
    const std::vector<uint32_t> sourceEdges = portEdges(rules, &Rule::sourcePorts);
    const std::vector<uint32_t> destinationEdges = portEdges(rules, &Rule::destinationPorts);
    const size_t portRows = sourceEdges.size() + destinationEdges.size() - 2;
    if ((kByteRows + portRows) * rowWords_ * sizeof(uint32_t) > kMostTableBytes) {
      throw UsageError(std::to_string(rules.size()) + " rules that cut the ports into " +
                       std::to_string(portRows) + " ranges need more than 256 MiB of tables");
    }
    words_.resize(kHeaderWords + 2 * kPorts);
    words_[0] = static_cast<uint32_t>(rowWords_ / kWordsInPart);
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
    for (size_t index = 0; index < rules_.size(); ++index)
      words_[start + index / 32] |= uint32_t{accepts(rules_[index])} << index % 32;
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

  std::span<const Rule> rules_;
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
