#include "bench/embedded/workloads.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <random>
#include <span>

namespace twofold::bench {
namespace {

static_assert(std::endian::native == std::endian::little, "words hold their first byte lowest");

// Seeded alike, so that every run has the same data.
std::mt19937 generator() { return std::mt19937(1); }  // NOLINT(bugprone-random-generator-seed)

Words randomWords(size_t count) {
  Words words(count);
  std::ranges::generate(words, generator());
  return words;
}

std::span<uint8_t> bytesOf(Words& words) {
  return {reinterpret_cast<uint8_t*>(words.data()), 4 * words.size()};
}
const uint8_t* bytesOf(const Words& words) {
  return reinterpret_cast<const uint8_t*>(words.data());
}

// AES-128, block by block. The table has 256 columns (2s, s, s, 3s) for the S-box's values s, and
// then the round keys.

using Block = std::array<uint32_t, 4>;

uint8_t doubled(uint8_t byte) { return static_cast<uint8_t>(byte << 1 ^ (byte >> 7) * 0x1b); }

std::array<uint8_t, 256> substitutionBox() {
  // 3 generates the field, so the inverse of its nth power is its (255 - n)th.
  std::array<uint8_t, 256> powers{1};
  for (size_t n = 1; n < 256; ++n) powers[n] = powers[n - 1] ^ doubled(powers[n - 1]);
  std::array<uint8_t, 256> box{0x63};
  for (size_t n = 0; n < 255; ++n) {
    box[powers[n]] = 0x63;
    for (int bits = 0; bits < 5; ++bits) box[powers[n]] ^= std::rotl(powers[255 - n], bits);
  }
  return box;
}

Words aesTable(const Block& key) {
  const std::array<uint8_t, 256> box = substitutionBox();
  Words table;
  for (const uint8_t s : box) table.push_back(doubled(s) * 0x01000001U ^ s * 0x01010100U);
  for (const uint32_t word : key) table.push_back(__builtin_bswap32(word));
  uint8_t constant = 1;
  for (size_t index = 4; index < 44; ++index) {
    uint32_t word = table.back();
    if (index % 4 == 0) {
      auto bytes = std::bit_cast<std::array<uint8_t, 4>>(std::rotr(word, 8));
      for (uint8_t& byte : bytes) byte = box[byte];
      word = std::bit_cast<uint32_t>(bytes) ^ constant;
      constant = doubled(constant);
    }
    table.push_back(word ^ table[table.size() - 4]);
  }
  return table;
}

template <bool kMixes>
Block aesRound(const Block& state, const uint32_t* columns, const uint32_t* key) {
  const auto column = [&](size_t index) {
    const auto row = [&](size_t number) {
      const uint32_t entry = columns[state[(index + number) % 4] >> 8 * number & 255];
      return std::rotl(kMixes ? entry : entry >> 8 & 255, static_cast<int>(8 * number));
    };
    return key[index] ^ row(0) ^ row(1) ^ row(2) ^ row(3);
  };
  return {column(0), column(1), column(2), column(3)};
}

void encrypt(const Workload& work, size_t first, size_t end, Words& output) {
  const uint32_t* columns = work.table.data();
  const uint32_t* keys = columns + 256;
  for (size_t block = first; block < end; ++block) {
    Block state;
    for (size_t word = 0; word < 4; ++word) state[word] = work.data[4 * block + word] ^ keys[word];
    for (size_t round = 1; round < 10; ++round)
      state = aesRound<true>(state, columns, keys + 4 * round);
    std::ranges::copy(aesRound<false>(state, columns, keys + 40), &output[4 * block]);
  }
}

Workload aesWith(size_t blocks, const Block& key, const Block& plain, const Block& cipher) {
  Workload work{randomWords(4 * blocks), aesTable(key), 0, blocks, 1, 4, encrypt};
  for (size_t word = 0; word < 4; ++word) {
    work.data[word] = __builtin_bswap32(plain[word]);
    work.known.emplace_back(word, __builtin_bswap32(cipher[word]));
  }
  return work;
}

// The examples of FIPS-197: appendix B, then C.1.
Workload aesAppendixB() {
  return aesWith(kWorkloadGroup, {0x2b7e1516, 0x28aed2a6, 0xabf71588, 0x09cf4f3c},
                 {0x3243f6a8, 0x885a308d, 0x313198a2, 0xe0370734},
                 {0x3925841d, 0x02dc09fb, 0xdc118597, 0x196a0b32});
}

Workload aes(bool small) {
  return aesWith(small ? kWorkloadGroup : 1 << 20, {0x00010203, 0x04050607, 0x08090a0b, 0x0c0d0e0f},
                 {0x00112233, 0x44556677, 0x8899aabb, 0xccddeeff},
                 {0x69c4e0d8, 0x6a7b0430, 0xd8cdb780, 0x70b4c55a});
}

// The set bits in each 16 bytes.

void countBits(const Workload& work, size_t first, size_t end, Words& output) {
  for (size_t task = first; task < end; ++task) {
    const uint32_t* words = &work.data[4 * task];
    output[task] = std::popcount(uint64_t{words[0]} << 32 | words[1]) +
                   std::popcount(uint64_t{words[2]} << 32 | words[3]);
  }
}

Workload bitCount(bool small) {
  const size_t tasks = small ? kWorkloadGroup : 1 << 22;
  Workload work{randomWords(4 * tasks), {0}, 0, tasks, 1, 1, countBits, {{0, 128}, {1, 7}}};
  std::ranges::copy(Words{~0U, ~0U, ~0U, ~0U, 0, 1, 0x80000001, 0xf000}, work.data.begin());
  return work;
}

// The fitness of a population in genetic programming: each program's error over `size` samples.
// A program is 31 symbols in postfix order. The table has a row for each variable, and one for the
// wanted values.

constexpr size_t kSymbols = 32;
constexpr size_t kVariables = 4;
constexpr size_t kLeaves = kSymbols / 2;
enum Operator : uint8_t { Add = kVariables, Subtract, Multiply, Xor };

// A symbol at a time over many samples, which the compiler vectorises.
void evaluatePrograms(const Workload& work, size_t first, size_t end, Words& output) {
  using Row = std::array<uint32_t, kWorkloadGroup>;
  std::array<Row, kLeaves> stack;
  for (size_t program = first; program < end; ++program) {
    uint32_t error = 0;
    for (size_t sample = 0; sample < work.size; sample += kWorkloadGroup) {
      Row* top = stack.data();
      const auto apply = [&](auto operation) {
        --top;
        std::ranges::transform(top[-1], *top, top[-1].begin(), operation);
      };
      for (const uint8_t symbol :
           std::span(bytesOf(work.data) + program * kSymbols, kSymbols - 1)) {
        switch (symbol) {
          case Add: apply(std::plus()); break;
          case Subtract: apply(std::minus()); break;
          case Multiply: apply(std::multiplies()); break;
          case Xor: apply(std::bit_xor()); break;
          default:
            std::copy_n(&work.table[size_t{symbol} * work.size + sample], kWorkloadGroup,
                        top++->begin());
        }
      }
      const uint32_t* wanted = &work.table[kVariables * work.size + sample];
      for (const uint32_t value : stack[0]) {
        error += std::min(std::max(value, *wanted) - std::min(value, *wanted), 0xffffU);
        ++wanted;
      }
    }
    output[program] = error;
  }
}

void growTree(std::vector<uint8_t>& symbols, size_t leaves, std::mt19937& random) {
  if (leaves == 1) return symbols.push_back(random() % kVariables);
  const size_t left = 1 + random() % (leaves - 1);
  growTree(symbols, left, random);
  growTree(symbols, leaves - left, random);
  symbols.push_back(Add + random() % 4);
}

Workload geneticProgramming(bool small) {
  const size_t programs = small ? 4 : 8192;
  const uint32_t samples = small ? 2 * kWorkloadGroup : 1024;
  Workload work{Words(programs * kSymbols / 4),
                randomWords((kVariables + 1) * samples),
                samples,
                programs,
                kWorkloadGroup,
                1,
                evaluatePrograms};
  for (uint32_t& value : work.table) value %= 16;
  for (size_t sample = 0; sample < samples; ++sample) {
    const auto x = [&](size_t variable) { return work.table[variable * samples + sample]; };
    work.table[kVariables * samples + sample] = (x(0) * x(1) - x(2)) ^ x(3);
  }
  // The first program is right: it only adds and subtracts x0 after that formula.
  std::vector<uint8_t> symbols{0, 1, Multiply, 2, Subtract, 3, Xor};
  while (symbols.size() < kSymbols - 1) symbols.insert(symbols.end(), {0, Add, 0, Subtract});
  work.known = {{0, 0}};
  std::mt19937 random = generator();
  for (size_t program = 1; program < programs; ++program) {
    symbols.push_back(0);
    growTree(symbols, kLeaves, random);
  }
  std::ranges::copy(symbols, bytesOf(work.data).begin());
  return work;
}

// A 5 x 5 filter over a square of `size` bytes, which has a border of two. A task is a row.

void convolve(const Workload& work, size_t first, size_t end, Words& output) {
  const size_t side = work.size;
  for (size_t y = first; y < end; ++y) {
    const std::span row(&output[y * side], side);
    std::ranges::fill(row, 0);
    for (size_t tap = 0; tap < 25; ++tap) {
      const uint8_t* pixels = bytesOf(work.data) + (y + tap / 5) * (side + 4) + tap % 5;
      const auto weight = static_cast<uint8_t>(work.table[tap]);
      for (size_t x = 0; x < side; ++x) row[x] += pixels[x] * weight;
    }
  }
}

Workload convolution(bool small) {
  const size_t side = small ? 16 : 4096;
  Workload work{randomWords((side + 4) * (side + 4) / 4),
                Words(25),
                static_cast<uint32_t>(side),
                side,
                side,
                side,
                convolve};
  std::iota(work.table.begin(), work.table.end(), 1);
  // A lone bright pixel gives the weights back, mirrored.
  std::fill_n(bytesOf(work.data).begin(), 9 * (side + 4), 0);
  bytesOf(work.data)[4 * (side + 4) + 4] = 1;
  for (uint32_t tap = 0; tap < 25; ++tap)
    work.known.emplace_back(tap / 5 * side + tap % 5, 25 - tap);
  return work;
}

// For each of `size` letters, the longest pattern that starts there, counted from 1. The table is a
// trie with 256 edges for each state. An edge holds the next state, and above it any pattern that
// ends there.

void matchPatterns(const Workload& work, size_t first, size_t end, Words& output) {
  const std::span text(bytesOf(work.data), work.size);
  for (size_t start = first; start < end; ++start) {
    size_t state = 0;
    uint32_t longest = 0;
    for (const uint8_t letter : text.subspan(start)) {
      const uint32_t edge = work.table[256 * state + letter];
      if (edge == 0) break;
      state = edge & 0xffff;
      if (edge > 0xffff) longest = edge >> 16;
    }
    output[start] = longest;
  }
}

void addPattern(Words& trie, std::span<const uint8_t> pattern, uint32_t number) {
  size_t edge = 0;
  size_t state = 0;
  for (const uint8_t letter : pattern) {
    edge = 256 * state + letter;
    if (trie[edge] == 0) {
      trie[edge] = static_cast<uint32_t>(trie.size() / 256);
      trie.resize(trie.size() + 256);
    }
    state = trie[edge] & 0xffff;
  }
  trie[edge] = static_cast<uint32_t>(state) | number << 16;
}

Workload patternMatching(bool small) {
  const uint32_t letters = small ? 256 : 1 << 22;
  const uint32_t patterns = small ? 8 : 256;
  Workload work{randomWords(letters / 4), Words(256), letters, letters, 1, 1, matchPatterns};
  const std::span text = bytesOf(work.data);
  for (uint8_t& letter : text) letter = 'a' + letter % 26;
  // Taken from the text, so each is there at least once.
  for (uint32_t number = 1; number <= patterns; ++number) {
    const size_t length = 6 + number % 11;
    const size_t start = size_t{number} * (letters / patterns) - length;
    addPattern(work.table, text.subspan(start, length), number);
    work.known.emplace_back(start, number);
  }
  return work;
}

}  // namespace

std::vector<WorkloadKind> workloadKinds() {
  return {{"AES", "aes", aes, aesAppendixB},
          {"bitcount", "count_bits", bitCount},
          {"genetic", "evaluate_programs", geneticProgramming},
          {"convolution", "convolve", convolution},
          {"patterns", "match_patterns", patternMatching}};
}

}  // namespace twofold::bench
