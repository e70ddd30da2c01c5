// What the offloaded kernels and their baselines in CUDA must agree on.
#pragma once

namespace twofold::bench {

inline constexpr int kGroup = 256;
inline constexpr double kStreamScalar = 0.4;
/// The keys that one group sorts, two for each of its items.
inline constexpr int kSortTile = 1024;
inline constexpr float kRate = 0.02F;
inline constexpr float kVolatility = 0.3F;
/// A group transforms four blocks that lie side by side.
inline constexpr int kDctWidth = 32;
inline constexpr int kDctSize = 8;

struct TreeNode {
  const TreeNode* children[2];
  int key;
  int value;
};

}  // namespace twofold::bench
