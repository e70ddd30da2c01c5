// One row for each processor, and below them one for each stream with its items' windows.
#include <algorithm>
#include <cmath>

#include "cli/realtime/schedule_views.h"
#include "realtime/schedule/plan.h"
#include "report/page/html.h"
#include "support/text.h"

namespace twofold::cli {
namespace {

using namespace schedule;
using page::element;
using page::Html;

constexpr double kTop = 52;
constexpr double kRow = 30;
constexpr double kBar = 22;
constexpr double kMargin = 12;
constexpr double kLetter = 7.5;
constexpr std::array kColours{"#2a66b5", "#e5a52c", "#2f9e6e", "#d92f38",
                              "#8659c4", "#3cb4cf", "#a5673f", "#e377b0"};
constexpr const char* kInk = "#1b2330";
constexpr const char* kFaint = "#e3e7ed";

std::string number(double value) { return formatted("{:.1f}", value); }

Html label(double x, double y, const std::string& text, const char* anchor = "start") {
  return element("text", {{"x", number(x)}, {"y", number(y)}, {"text-anchor", anchor}}, text) +
         Html::trusted("\n");
}

Html box(double x, double y, double width, double height, const char* fill) {
  return element("rect", {{"x", number(x)},
                          {"y", number(y)},
                          {"width", number(std::max(width, 0.5))},
                          {"height", number(height)},
                          {"fill", fill}}) +
         Html::trusted("\n");
}

std::string picture(double width, double height, const Html& shapes) {
  const page::Attributes attributes{
      {"xmlns", "http://www.w3.org/2000/svg"}, {"width", number(width)}, {"height", number(height)},
      {"font-family", "sans-serif"},           {"font-size", "12"},      {"fill", kInk}};
  return element("svg", attributes,
                 page::tag("title", "Schedule") + box(0, 0, width, height, "#fff") + shapes)
             .markup() +
         "\n";
}

class Chart {
 public:
  Chart(const Plan& plan, const Schedule& found) : plan_(plan), found_(found) {
    if (plan.gpu) rows_.emplace_back("GPU");
    firstCoreRow_ = rows_.size();
    for (uint32_t core = 0; plan.cpu && core < plan.cpu->cores; ++core)
      rows_.push_back(formatted("core {}", core));
    firstStreamRow_ = rows_.size();
    for (const PeriodicStream& stream : plan.streams) rows_.push_back(stream.name);
    for (const std::string& row : rows_)
      left_ = std::max(left_, 2 * kMargin + kLetter * static_cast<double>(row.size()));
    for (const Job& job : found.jobs) {
      for (const Item item : job.items) {
        begin_ = std::min(begin_, arrivalOf(plan, item));
        end_ = std::max(end_, deadlineOf(plan, item));
      }
    }
    width_ = std::clamp(16.0 * static_cast<double>(found.jobs.size()), 800.0, 30'000.0);
  }

  std::string svg() const {
    const double width = left_ + width_ + 3 * kMargin;
    const double height = top(rows_.size()) + 40;
    Html shapes =
        label(kMargin, 20, describeCycle(found_)) +
        label(kMargin, 37,
              formatted("A stream's lines run from an item's arrival to its deadline, and "
                        "are thick while it is served.{}",
                        plan_.reexecution ? " Grey is kept for a re-execution." : "")) +
        axis();
    for (size_t row = 0; row < rows_.size(); ++row)
      shapes += label(left_ - kMargin, top(row) + 15, rows_[row], "end");
    for (const Job& job : found_.jobs) shapes += draw(job);
    return picture(width, height, shapes);
  }

 private:
  double top(size_t row) const {
    return kTop + kRow * static_cast<double>(row) + (row >= firstStreamRow_ ? kMargin : 0);
  }
  double length(Duration time) const { return width_ * inSeconds(time) / inSeconds(end_ - begin_); }
  double x(Duration time) const { return left_ + length(time - begin_); }

  Html axis() const {
    Duration step(1);
    for (size_t index = 0; length(step) < 60; ++index)
      step = index % 3 == 1 ? step * 5 / 2 : step * 2;
    const double bottom = top(rows_.size());
    Html shapes = label(left_ + width_ / 2, bottom + 30, "ms", "middle");
    for (Duration time = (begin_ + step - Duration(1)) / step * step; time <= end_; time += step) {
      shapes += box(x(time), kTop, 1, bottom - kTop, kFaint) +
                label(x(time), bottom + 14, formatted("{:.9g}", inMilliseconds(time)), "middle");
    }
    return shapes;
  }

  // A batch has a stripe for each of its items.
  Html draw(const Job& job) const {
    const double y = top(job.core ? firstCoreRow_ + *job.core : 0);
    const std::string title =
        formatted("{}: {:.6g} to {:.6g} ms", describeItems(plan_, job), inMilliseconds(job.start),
                  inMilliseconds(job.start + job.time));
    const double stripe = kBar / static_cast<double>(job.items.size());
    Html shapes = page::tag("title", title);
    if (plan_.reexecution)
      shapes += box(x(job.start + job.time), y, length(job.slack), kBar, "#c5cbd4");
    for (size_t index = 0; index < job.items.size(); ++index) {
      const Item item = job.items[index];
      const char* colour = kColours.at(item.stream % kColours.size());
      shapes += box(x(job.start), y + stripe * static_cast<double>(index), length(job.time) - 1,
                    stripe, colour) +
                window(item, job, colour);
    }
    return page::tag("g", shapes);
  }

  // Windows that overlap take turns among a few lanes.
  Html window(Item item, const Job& job, const char* colour) const {
    const Duration arrival = arrivalOf(plan_, item);
    const Duration open = deadlineOf(plan_, item) - arrival;
    const double lanes = std::min(
        4.0, 1 + std::floor(inSeconds(open) / plan_.streams[item.stream].period.seconds()));
    const double y = top(firstStreamRow_ + item.stream) +
                     kBar * (std::fmod(static_cast<double>(item.number), lanes) + 0.5) / lanes;
    return box(x(arrival), y - 0.5, length(open), 1, colour) +
           box(x(arrival), y - 3, 1, 6, colour) + box(x(arrival + open) - 1, y - 3, 1, 6, kInk) +
           box(x(job.start), y - 2.5, length(job.time), 5, colour);
  }

  const Plan& plan_;
  const Schedule& found_;
  std::vector<std::string> rows_;
  size_t firstCoreRow_ = 0;
  size_t firstStreamRow_ = 0;
  double left_ = 0;
  double width_ = 0;
  Duration begin_ = Duration::max();
  Duration end_{};
};

}  // namespace

std::string ganttChart(const Plan& plan, const Schedule& found) { return Chart(plan, found).svg(); }

std::string ganttChart(const Infeasible& refusal) {
  const std::string text = refusal.what();
  return picture(kLetter * static_cast<double>(text.size()), kRow, label(kMargin, 20, text));
}

}  // namespace twofold::cli
