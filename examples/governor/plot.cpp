#include "governor/plot.h"

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace governed {
namespace {

using twofold::formatted;

constexpr double kLeft = 60;
constexpr double kWidth = 620;
constexpr double kTop = 55;
constexpr double kHeight = 110;
constexpr double kPitch = 145;
constexpr const char* kFixedColour = "#d92f38";
constexpr const char* kGovernedColour = "#2a66b5";

std::string label(double x, double y, const std::string& words, const std::string& style = "") {
  return formatted("<text x='{:.0f}' y='{:.0f}' {}>{}</text>\n", x, y, style, words);
}

// 1, 2 or 5 times a power of ten, of which at most `count` fit.
double tickFor(double range, double count) {
  const double power = std::pow(10, std::floor(std::log10(range / count)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power * count >= range) return factor * power;
  }
  return 10 * power;
}

struct Panel {
  const char* title;
  double (*valueOf)(const Moment&);
  /// It changes in steps.
  bool holds = false;
};

std::string draw(const Panel& panel, double top, const Trace& fixed, const Trace& governed,
                 double seconds) {
  double most = 0;
  for (const Trace* trace : {&fixed, &governed}) {
    for (const Moment& moment : *trace) most = std::max(most, panel.valueOf(moment));
  }
  const auto yOf = [&](double value) { return top + kHeight * (1 - value / most); };
  std::string shapes = label(kLeft, top - 9, panel.title, "font-weight='bold'");
  const double tick = tickFor(most, 5);
  for (int step = 0; step * tick <= most; ++step) {
    const double y = yOf(step * tick);
    shapes += formatted("<path d='M{} {:.0f}h{}' stroke='#e3e7ed'/>", kLeft, y, kWidth) +
              label(kLeft - 6, y + 4, formatted("{:g}", step * tick), "text-anchor='end'");
  }
  for (const auto& [trace, colour] :
       {std::pair(&fixed, kFixedColour), {&governed, kGovernedColour}}) {
    std::string path;
    for (const Moment& moment : *trace) {
      const char* pattern = path.empty()  ? "M{:.0f} {:.0f}"
                            : panel.holds ? "H{:.0f}V{:.0f}"
                                          : "L{:.0f} {:.0f}";
      path += formatted(fmt::runtime(pattern), kLeft + kWidth * moment.reading.seconds / seconds,
                        yOf(panel.valueOf(moment)));
    }
    shapes += formatted("<path d='{}' fill='none' stroke='{}' stroke-width='2'/>\n", path, colour);
  }
  return shapes;
}

}  // namespace

std::string toSvg(const Trace& fixed, const Trace& governed, const std::string& powerSource) {
  const double fixedSeconds = fixed.back().reading.seconds;
  const double governedSeconds = governed.back().reading.seconds;
  const double seconds = std::max(fixedSeconds, governedSeconds);
  std::string shapes =
      label(kLeft, 20,
            formatted("fixed at {}: {:.1f} s", fixed.back().resolution.name(), fixedSeconds),
            formatted("fill='{}'", kFixedColour)) +
      label(kLeft + 200, 20, formatted("governed: {:.1f} s", governedSeconds),
            formatted("fill='{}'", kGovernedColour)) +
      label(kLeft + kWidth, 20, powerSource, "text-anchor='end'");
  double top = kTop;
  for (const Panel& panel :
       {Panel{"joules left", [](const Moment& at) { return at.reading.joulesLeft; }},
        Panel{"watts", [](const Moment& at) { return at.reading.draw.watts; }},
        Panel{"rows of pixels", [](const Moment& at) { return 1.0 * at.resolution.height; },
              true}}) {
    shapes += draw(panel, top, fixed, governed, seconds);
    top += kPitch;
  }
  const double tick = tickFor(seconds, 10);
  for (int step = 0; step * tick <= seconds; ++step) {
    shapes += label(kLeft + kWidth * step * tick / seconds, top - 18,
                    formatted("{:g} s", step * tick), "text-anchor='middle'");
  }
  return formatted(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{}' height='{}' font-family='sans-serif' "
      "font-size='12' fill='#1b2330'>\n<title>Two runs on the same energy</title>\n"
      "<rect width='100%' height='100%' fill='#fff'/>\n{}</svg>\n",
      kLeft + kWidth + 20, top - 8, shapes);
}

}  // namespace governed
