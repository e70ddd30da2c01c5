// What a reader of CSV files accepts, the model behind it must take too.
#include <algorithm>
#include <cmath>

#include "kmeans/read_points.h"
#include "memory_file.h"
#include "realtime/governor/limits.h"

namespace {

using namespace twofold;

template <class Read, class Check>
void checkIfRead(const Read& read, const Check& isSound) {
  std::optional<decltype(read())> result;
  try {
    result = read();
  } catch (const UsageError&) {
    return;
  }
  if (!isSound(*result)) std::abort();
}

bool givesProbabilities(const governor::Choices& choices) {
  return std::ranges::all_of(
      governor::Preferences(choices).probabilities(choices.rows.front().secondsLeft),
      governor::isShare);
}

bool hasWholeFinitePoints(const kmeans::PointsInFile& file) {
  const auto& [features, values] = file.points;
  return !values.empty() && values.size() % features == 0 &&
         std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const test::MemoryFile file(bytes);
  checkIfRead([&] { return governor::readChoices(file.path()); }, givesProbabilities);
  checkIfRead([&] { return governor::readSamples(file.path()); },
              [](const auto& samples) { return !samples.empty(); });
  const kmeans::ReadOptions options{.decimalMark = size % 2 ? std::optional(',') : std::nullopt};
  checkIfRead([&] { return kmeans::parsePoints(bytes, "input", options); }, hasWholeFinitePoints);
  return 0;
}
