#include "packets/traffic.h"

#include <cmath>
#include <random>

namespace twofold::packets {
namespace {

double shareOfPeak(Pattern pattern, double progress) {
  constexpr double kLowest = 0.1;
  constexpr double kBursts = 20;
  if (pattern == Pattern::Ramp) return std::lerp(1.0, kLowest, std::abs(2 * progress - 1));
  if (pattern == Pattern::Bursts && std::abs(std::fmod(progress * kBursts, 1) - 0.5) > 0.1)
    return kLowest;
  return 1;
}

}  // namespace

// Draws arrivals at the peak rate, and thins them out.
std::vector<int64_t> generateArrivals(Pattern pattern, double peakPerSecond, double seconds,
                                      uint32_t seed) {
  std::mt19937_64 engine(seed);
  std::exponential_distribution gap(peakPerSecond);
  std::uniform_real_distribution chance;
  std::vector<int64_t> arrivals;
  double time = gap(engine);
  while (time < seconds) {
    if (chance(engine) < shareOfPeak(pattern, time / seconds))
      arrivals.push_back(std::llround(time * 1e9));
    time += gap(engine);
  }
  return arrivals;
}

}  // namespace twofold::packets
