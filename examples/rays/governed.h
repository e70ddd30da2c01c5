// Rendering at the resolution that the governor picks.
#pragma once

#include <cstdio>
#include <thread>

#include <twofold/governor.h>
#include <twofold/rays/renderer.h>

#include "arguments.h"

namespace raytrace {

/// The shot's size, and three smaller ones.
inline twofold::governor::Choices madeUpChoices(const twofold::rays::Shot& top, double seconds) {
  std::vector<twofold::governor::Resolution> ladder;
  for (const uint32_t sixths : {6, 4, 3, 2})
    ladder.push_back({(top.width * sixths + 5) / 6, (top.height * sixths + 5) / 6});
  std::puts("The preferences are synthetic; --choices gives recorded ones.");
  return twofold::governor::syntheticChoices(ladder, seconds);
}

/// Frames come at a fixed rate, or a smaller one would save nothing. Gives the last shot.
inline twofold::rays::Shot govern(twofold::rays::Renderer& renderer, twofold::rays::Shot shot,
                                  const Arguments& arguments) {
  using namespace twofold::governor;
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds kFrame(33'333);
  const std::chrono::duration<double> length(arguments.number("seconds", 60));
  if (length.count() <= 0) throw twofold::UsageError("--seconds must be above 0");
  // The first frame compiles, which is no measure of the power.
  renderer.render(shot);
  const Source source = arguments.has("joules")
                            ? budget(arguments.number("joules", 0), gpuMeter(arguments.text("gpu")))
                            : battery();
  const double wanted =
      60.0 * arguments.number("wanted-minutes", static_cast<float>(length.count() / 60));
  if (wanted <= 0) throw twofold::UsageError("--wanted-minutes must be above 0");
  const Preferences preferences(arguments.has("choices") ? readChoices(arguments.text("choices"))
                                                         : madeUpChoices(shot, wanted));
  Governor governor(preferences, source, [&](Resolution next) {
    shot.width = next.width;
    shot.height = next.height;
  });
  const Clock::time_point start = Clock::now();
  size_t frames = 0;
  do {
    const Clock::time_point due = Clock::now() + kFrame;
    if (const std::optional<Decision> decision = governor.update()) {
      std::puts(describe(*decision).c_str());
      std::fflush(stdout);
    }
    renderer.render(shot);
    ++frames;
    std::this_thread::sleep_until(due);
  } while (Clock::now() - start < length &&
           (governor.reading()->joulesLeft > 0 || governor.reading()->onMains));
  std::puts(twofold::formatted("{}, the last at {}", twofold::counted(frames, "frame", "frames"),
                               governor.resolution().name())
                .c_str());
  return shot;
}

}  // namespace raytrace
