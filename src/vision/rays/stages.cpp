#include "vision/rays/stages.h"

#include <twofold/offload/parallel_for.h>

#include "support/arithmetic.h"
#include "vision/rays/widths.h"

namespace twofold::rays {
namespace {

/// For work that gathers or scatters: a work-item takes its rays one after another.
template <class Body>
void forEachLive(const Task& task, const char* name, const Body& body) {
  const uint32_t count = task.batch.live;
  const uint32_t width = task.width;
  const auto kernel = [=](int item) {
    const uint32_t end = std::min((item + 1) * width, count);
#pragma nounroll
    for (uint32_t index = item * width; index < end; ++index) body(index);
  };
  parallel_for(task.queue, divideRoundingUp(count, width), kernel, name);
}

/// A permutation of the numbers below `count`: one of a power of two, until it lands in range.
uint32_t shuffled(uint32_t index, uint32_t count) {
  const int bits = static_cast<int>(std::bit_width(count));
  const uint32_t mask = (1U << bits) - 1;
  do {
    for (const uint32_t odd : {0x7feb352dU, 0x846ca68bU, 0x9e3779b9U}) {
      index = (index * odd + odd / 2) & mask;
      index ^= index >> (bits / 2 + 1);
    }
  } while (index >= count);
  return index;
}

uint32_t inStrips(uint32_t index, uint32_t width, uint32_t height) {
  constexpr uint32_t kRows = 4;
  const uint32_t top = index / (kRows * width) * kRows;
  const uint32_t rows = height - top < kRows ? height - top : kRows;
  const uint32_t place = index - top * width;
  return (top + place % rows) * width + place / rows;
}

}  // namespace

void permute(const Task& task, const Shot& shot, bool shuffles, uint32_t* pixels) {
  forEachLive(task, "permute",
              [=, first = static_cast<uint32_t>(task.batch.first), width = shot.width,
               height = shot.height](uint32_t index) {
                pixels[index] = shuffles ? shuffled(first + index, width * height)
                                         : inStrips(first + index, width, height);
              });
}

void generate(const Task& task, const Shot& shot, const uint32_t* pixels, Wave wave) {
  const bool isLidar = std::holds_alternative<Lidar>(shot.sensor);
  const Lidar lidar = isLidar ? std::get<Lidar>(shot.sensor) : Lidar{};
  const Camera camera = isLidar ? Camera{} : std::get<Camera>(shot.sensor);
  const uint32_t columns = shot.width;
  const float width = toFloats(shot.width);
  const float height = toFloats(shot.height);
  const uint32_t samples = shot.samples;
  const uint32_t sample = task.batch.pass;
  const uint32_t last = task.batch.live - 1;
  atWidth(task.width, [&]<int Width> {
    const auto kernel = [=](int item) {
      const uint32_t first = item * Width;
      std::array<uint32_t, Width> lanes;
      for (int lane = 0; lane < Width; ++lane) lanes[lane] = pixels[std::min(first + lane, last)];
      const auto pixel = std::bit_cast<Uints<Width>>(lanes);
      const Uints<Width> row = pixel / columns;
      Dice<Width> dice(pixel, sample, 0);
      const auto within = [&] { return samples == 1 ? Floats<Width>(0.5F) : dice.roll(); };
      const Floats<Width> x = (toFloats(pixel - row * columns) + within()) / width;
      const Floats<Width> y = (toFloats(row) + within()) / height;
      wave.rays.store(first, isLidar ? lidar.rayAt<Width>(x, y, width / height)
                                     : camera.rayAt<Width>(x, y, width / height));
      const Floats<Width> weight = 1 / toFloats(samples);
      wave.paths.store(first, Path<Width>{{weight, weight, weight}, pixel});
    };
    parallel_for(task.queue, last / Width + 1, kernel, "generate");
  });
}

void shade(const Task& task, const Shot& shot, const Surfaces& scene,
           const ShadingBuffers& buffers) {
  forEachLive(task, "shade",
              [=, view = shot.view, shader = Shader(scene, shot, task.batch)](uint32_t index) {
                const Path<> path = buffers.wave.paths.load(index);
                const Shaded shaded =
                    shader.shade(buffers.wave.rays.load(index), buffers.hits.load(index), path,
                                 view == View::Heat ? buffers.visits[index] : 0);
                buffers.deposits.store(index, shaded.deposit);
                if (castsShadows(view)) buffers.shadows.store(index, shaded.shadow);
                if (view != View::Path) return;
                buffers.next.rays.store(index, shaded.next);
                buffers.next.paths.store(index, Path<>{shaded.nextWeight, path.pixel});
              });
}

void accumulate(const Task& task, const Shot& shot, Records<Path> paths, Records<Deposit> deposits,
                Records<Hit> blockers, Vec3<>* picture) {
  const auto valueOf = [=, hasShadows = castsShadows(shot.view)](uint32_t index) {
    const auto [sure, ifClear] = deposits.load(index);
    return hasShadows && blockers.load(index).triangle == kNoTriangle ? sure + ifClear : sure;
  };
  if (task.batch.pass == 0 && task.batch.bounce == 0) {
    forEachLive(task, "accumulate",
                [=](uint32_t index) { picture[paths.load(index).pixel] = valueOf(index); });
    return;
  }
  forEachLive(task, "accumulate", [=](uint32_t index) {
    Vec3<>& sum = picture[paths.load(index).pixel];
    sum = sum + valueOf(index);
  });
}

void compact(const Task& task, Wave from, Wave to, std::array<uint32_t*, 3> scratch) {
  // A mask has a bit for each of 32 rays, and a section has so many masks.
  constexpr uint32_t kSection = 128;
  uint32_t* masks = scratch[0];
  uint32_t* inSection = scratch[1];
  uint32_t* starts = scratch[2];
  const uint32_t count = task.batch.live;
  const uint32_t words = divideRoundingUp(count, 32U);
  const uint32_t sections = divideRoundingUp(words, kSection);
  const auto mark = [=](int word) {
    uint32_t mask = 0;
    for (uint32_t bit = 0; bit < 32 && 32 * word + bit < count; ++bit)
      mask |= uint32_t{from.rays.load(32 * word + bit).to >= 0} << bit;
    masks[word] = mask;
  };
  // The sums are inclusive, so a section's last is its total.
  const auto sumWithin = [=](int section) {
    uint32_t sum = 0;
    for (uint32_t word = section * kSection; word < std::min((section + 1) * kSection, words);
         ++word)
      inSection[word] = sum += std::popcount(masks[word]);
  };
  const auto sumBefore = [=](int section) {
    uint32_t sum = 0;
    for (uint32_t earlier = 1; earlier <= static_cast<uint32_t>(section); ++earlier)
      sum += inSection[std::min(earlier * kSection, words) - 1];
    starts[section] = sum;
  };
  parallel_for(task.queue, words, mark, "compact_mark");
  parallel_for(task.queue, sections, sumWithin, "compact_sum");
  parallel_for(task.queue, sections + 1, sumBefore, "compact_starts");
  forEachLive(task, "compact_move", [=](uint32_t index) {
    const uint32_t word = index / 32;
    const uint32_t fromHere = masks[word] >> index % 32;
    if (fromHere % 2 == 0) return;
    const uint32_t place = starts[word / kSection] + inSection[word] - std::popcount(fromHere);
    to.rays.store(place, from.rays.load(index));
    to.paths.store(place, from.paths.load(index));
  });
  task.queue.copy(&task.batch.live, &starts[sections], sizeof(uint32_t)).wait();
}

}  // namespace twofold::rays
