// The headline results as bars: speed-ups in two panels, and the longest pauses below.
#include <algorithm>
#include <sstream>

#include "catalog.hpp"
#include "launch/contest.hpp"
#include "launch/text.hpp"
#include "results.hpp"

namespace stillpoint::bench {
namespace {

constexpr double kMargin = 20;
constexpr double kPanelWidth = 420;
constexpr double kLabelWidth = 130;
constexpr double kValueWidth = 75;
constexpr double kRowHeight = 20;
constexpr double kBarHeight = 13;

struct Bar {
  std::string label;
  double length;
  std::string value;
  const char* style;
};

struct Panel {
  std::string title;
  std::string subtitle;
  std::vector<Bar> bars{};
  bool marks_parity = false;  // A line at length 1.
};

std::string escaped(const std::string& text) {
  std::string safe;
  for (const char letter : text) {
    safe += letter == '&' ? "&amp;" : letter == '<' ? "&lt;" : std::string(1, letter);
  }
  return safe;
}

std::vector<double> time_gains(const Results& results) {
  std::vector<double> gains;
  for (const Result& result : results) gains.push_back(result.time.gain());
  return gains;
}

Panel speed_panel(const Results& results, const char* suite, const std::string& title) {
  Panel panel{title, "Speed-up over libgc; the line is libgc", {}, true};
  const Results chosen = subset(results, suite, "libgc");
  if (chosen.empty()) return panel;
  const auto add = [&](const std::string& label, double gain, const char* style) {
    panel.bars.push_back({label, gain, launch::ratio(gain), style});
  };
  for (const Result& result : chosen) add(result.name, result.time.gain(), "ours");
  std::ranges::sort(panel.bars, std::greater(), &Bar::length);
  add("geometric mean", geometric_mean(time_gains(chosen)), "mean");
  if (const Results best = subset(results, suite, "best"); best.size() == chosen.size()) {
    add("over tuned libgc", geometric_mean(time_gains(best)), "mean");
  }
  return panel;
}

Panel pause_panel(const Result& result) {
  const Measure& pause = result.figures.at(0);
  const auto bar = [&](const char* label, const std::vector<double>& samples, const char* style) {
    const double length = launch::median(samples);
    return Bar{label, length, launch::figure(length) + " " + pause.unit, style};
  };
  return {"Longest pause, " + result.name,
          "Timed by the program; shorter is better",
          {bar("libgc", pause.libgc, "theirs"), bar("Stillpoint", pause.stillpoint, "ours")}};
}

// Returns where the panel ends.
double draw(std::ostream& svg, const Panel& panel, double left, double top) {
  const auto write = [&](double x, double y, const char* style, const std::string& text) {
    svg << "<text x='" << x << "' y='" << y << "' class='" << style << "'>" << escaped(text)
        << "</text>\n";
  };
  write(left, top + 14, "title", panel.title);
  write(left, top + 32, "note", panel.subtitle);
  const double longest = std::max(1.0, std::ranges::max(panel.bars, {}, &Bar::length).length);
  const double unit = (kPanelWidth - kLabelWidth - kValueWidth) / longest;
  const double axis = left + kLabelWidth;
  const double first_row = top + 44;
  double y = first_row;
  for (const Bar& bar : panel.bars) {
    const double width = std::max(1.0, bar.length * unit);
    write(axis - 8, y + 11, "label", bar.label);
    svg << "<rect x='" << axis << "' y='" << y << "' width='" << width << "' height='" << kBarHeight
        << "' class='" << bar.style << "'/>\n";
    write(axis + std::max(width, panel.marks_parity ? unit : 0) + 6, y + 11, "value", bar.value);
    y += kRowHeight;
  }
  if (panel.marks_parity) {
    svg << "<path d='M" << axis + unit << ' ' << first_row - 4 << 'V' << y - 3 << "'/>\n";
  }
  return y + kMargin;
}

}  // namespace

std::string chart(const Results& results) {
  std::vector<Panel> panels{speed_panel(results, kClientSuite, "Real programs, unchanged"),
                            speed_panel(results, kAllocationSuite, "Allocation benchmarks")};
  for (const Result& result : subset(results, kPauseSuite, "libgc")) {
    panels.push_back(pause_panel(result));
  }
  std::erase_if(panels, [](const Panel& panel) { return panel.bars.empty(); });

  std::ostringstream body;
  double top = kMargin, bottom = kMargin;
  for (std::size_t i = 0; i < panels.size(); ++i) {
    const bool on_left = i % 2 == 0;
    if (on_left) top = bottom;
    bottom = std::max(bottom, draw(body, panels[i], kMargin + (on_left ? 0 : kPanelWidth), top));
  }

  std::ostringstream svg;
  svg << "<svg xmlns='http://www.w3.org/2000/svg' role='img' width='" << 2 * (kMargin + kPanelWidth)
      << "' height='" << bottom << "' viewBox='0 0 " << 2 * (kMargin + kPanelWidth) << ' ' << bottom
      << R"('>
<title>Stillpoint beside libgc</title>
<style>
text { font: 12px sans-serif; fill: #1f2328 }
.title { font-size: 15px; font-weight: bold }
.note { fill: #59636e }
.label { text-anchor: end }
.ours { fill: #5b9bd5 } .mean { fill: #e08a2e } .theirs { fill: #a5adb7 }
path { stroke: #1f2328; stroke-dasharray: 3 2 }
</style>
<rect width='100%' height='100%' rx='6' fill='white'/>
)" << body.str()
      << "</svg>\n";
  return svg.str();
}

}  // namespace stillpoint::bench
