#include "kmeans/views.h"

#include "report/phrases.h"
#include "report/table.h"
#include "support/text.h"

namespace twofold::kmeans {
namespace {

// As kGuardSets.
constexpr std::array kSetNames{"two arrays guarded", "five arrays guarded"};

std::string cellTable(const std::vector<Cell>& cells) {
  std::vector<TableRow> rows{{"", "", "", "", "unguarded:", "two:", "", "", "five:", "", ""},
                             {"array", "bytes", "bits", "faults", "wrong", "caught", "missed",
                              "harmless", "caught", "missed", "harmless"}};
  for (const Cell& cell : cells) {
    TableRow& row = rows.emplace_back(TableRow{cell.array});
    for (const uint64_t count : {cell.bytes, uint64_t{cell.bits}, cell.faults, cell.wrong})
      row.push_back(std::to_string(count));
    for (const Guarded& guarded : cell.guarded) {
      for (const uint64_t count : {guarded.caught, guarded.missed, guarded.harmlessAlarms})
        row.push_back(std::to_string(count));
    }
  }
  return formatTable(rows, "lrrrrrrrrrr") +
         "'harmless' counts the alarms on faults that had left the result right.\n";
}

std::string coverageTable(const std::vector<Cell>& cells) {
  std::vector<TableRow> rows{{"wrong results caught", "faults fall evenly on"}};
  for (const unsigned bits : kWidths) rows.front().push_back(counted(bits, "bit", "bits"));
  for (size_t set = 0; set < kSetNames.size(); ++set) {
    for (const Weighting weighting : {Weighting::ByBytes, Weighting::ByArray}) {
      TableRow& row = rows.emplace_back(
          TableRow{kSetNames.at(set), weighting == Weighting::ByBytes ? "bytes" : "arrays"});
      for (const unsigned bits : kWidths) {
        const auto share = coverage(cells, set, bits, weighting);
        row.push_back(share ? describeShare(*share) : "-");
      }
    }
  }
  return formatTable(rows, "llrrr");
}

constexpr double kLeft = 215;
constexpr double kTop = 58;
constexpr double kBarLength = 200;
constexpr double kPanelWidth = 230;
constexpr double kRowHeight = 16;
constexpr double kArrayGap = 10;

constexpr std::array kKinds{
    std::pair("#d92f38", "wrong, no alarm"), std::pair("#2a66b5", "wrong, caught"),
    std::pair("#e5a52c", "harmless, alarm"), std::pair("#e3e7ed", "harmless, no alarm")};

std::string text(double x, double y, const std::string& content, const char* anchor = "start") {
  return formatted("<text x=\"{}\" y=\"{}\" text-anchor=\"{}\">{}</text>\n", x, y, anchor, content);
}

std::string box(double x, double y, double width, const char* colour, const std::string& title) {
  return formatted(
      "<rect x=\"{:.1f}\" y=\"{}\" width=\"{:.1f}\" height=\"12\" "
      "fill=\"{}\"><title>{}</title></rect>\n",
      x, y, width, colour, title);
}

std::string bar(size_t panel, double y, uint64_t faults, const Guarded& counts) {
  const uint64_t rest =
      faults - std::min(faults, counts.missed + counts.caught + counts.harmlessAlarms);
  const std::array parts{counts.missed, counts.caught, counts.harmlessAlarms, rest};
  std::string shapes;
  double x = kLeft + kPanelWidth * static_cast<double>(panel);
  for (size_t kind = 0; kind < parts.size(); ++kind) {
    if (parts.at(kind) == 0) continue;
    const double width =
        kBarLength * static_cast<double>(parts.at(kind)) / static_cast<double>(faults);
    const auto [colour, label] = kKinds.at(kind);
    shapes += box(x, y, width, colour, formatted("{}: {} of {}", label, parts.at(kind), faults));
    x += width;
  }
  return shapes;
}

}  // namespace

std::string toTables(const std::vector<Cell>& cells) {
  return cellTable(cells) + "\n" + coverageTable(cells);
}

std::string toSvg(const std::vector<Cell>& cells) {
  std::string shapes;
  for (size_t kind = 0; kind < kKinds.size(); ++kind) {
    const double x = kLeft + 165 * static_cast<double>(kind);
    const auto [colour, label] = kKinds.at(kind);
    shapes += box(x, 10, 12, colour, label) + text(x + 17, 20, label);
  }
  double y = kTop;
  for (const Cell& cell : cells) {
    if (cell.bits == kWidths.front()) shapes += text(10, y + 10, cell.array);
    shapes += text(kLeft - 8, y + 10, counted(cell.bits, "bit", "bits"), "end") +
              bar(0, y, cell.faults, {.missed = cell.wrong});
    for (size_t set = 0; set < cell.guarded.size(); ++set)
      shapes += bar(set + 1, y, cell.faults, cell.guarded.at(set));
    y += kRowHeight + (cell.bits == kWidths.back() ? kArrayGap : 0);
  }
  for (size_t panel = 0; panel <= kSetNames.size(); ++panel) {
    const double x = kLeft + kPanelWidth * static_cast<double>(panel);
    shapes += text(x, kTop - 10, panel == 0 ? "unguarded" : kSetNames.at(panel - 1)) +
              text(x, y + 4, "0") + text(x + kBarLength, y + 4, "100% of faults", "end");
  }
  return formatted(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{}\" height=\"{}\" "
      "font-family=\"sans-serif\" "
      "font-size=\"12\" fill=\"#1b2330\">\n<title>Faults in the arrays of k-means</title>\n"
      "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{}</svg>\n",
      kLeft + 3 * kPanelWidth, y + 14, shapes);
}

}  // namespace twofold::kmeans
