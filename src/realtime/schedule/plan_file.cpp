// A plan as TOML. Times are decimals or fractions in quotes, so that none passes through a float.
#include <charconv>
#include <sstream>

#include "realtime/schedule/plan.h"
#include "runtime/config/settings.h"
#include "support/choice.h"
#include "support/files.h"
#include "support/toml.h"

namespace twofold::schedule {
namespace {

constexpr size_t kMaxBytes = size_t{1} << 20;
constexpr int64_t kFormat = 1;

struct Unit {
  std::string_view name;
  int64_t inOne;
};
constexpr std::array kTimeUnits{Unit{"s", 1}, Unit{"ms", 1'000}, Unit{"us", 1'000'000},
                                Unit{"µs", 1'000'000}, Unit{"ns", kNanosecondsPerSecond}};
constexpr std::array kEnergyUnits{Unit{"J", 1}, Unit{"mJ", 1'000}, Unit{"uJ", 1'000'000},
                                  Unit{"µJ", 1'000'000}};
constexpr std::array kPowerUnits{Unit{"W", 1}, Unit{"mW", 1'000}};

int64_t product(int64_t one, int64_t other) {
  int64_t result = 0;
  if (__builtin_mul_overflow(one, other, &result)) throw UsageError("it has too many digits");
  return result;
}

Fraction parseDecimal(std::string_view text) {
  const bool negative = text.starts_with('-');
  std::string digits(text.substr(negative ? 1 : 0));
  int64_t denominator = 1;
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    for (size_t place = point; place < digits.size(); ++place)
      denominator = product(denominator, 10);
  }
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string::npos)
    throw UsageError("write a number such as 12.5 or 100/3");
  const auto number = parseUnsigned(digits);
  if (!number || *number > INT64_MAX) throw UsageError("it has too many digits");
  return inLowestTerms({static_cast<int64_t>(*number) * (negative ? -1 : 1), denominator});
}

Fraction parseNumber(std::string_view text) {
  const size_t slash = text.find('/');
  const Fraction above = parseDecimal(text.substr(0, slash));
  if (slash == std::string_view::npos) return above;
  const Fraction below = parseDecimal(text.substr(slash + 1));
  if (below.numerator <= 0) throw UsageError("the divisor must be more than zero");
  return inLowestTerms(
      {product(above.numerator, below.denominator), product(above.denominator, below.numerator)});
}

Fraction parseQuantity(std::string_view text, std::span<const Unit> units) {
  const size_t end = text.find_last_of("0123456789") + 1;
  std::string name = join(split(text.substr(end), " \t"), " ");
  // The Greek letter looks just like the micro sign.
  if (constexpr std::string_view kMu = "\u03BC"; name.starts_with(kMu))
    name.replace(0, kMu.size(), "\u00B5");
  std::vector<std::string> names;
  for (const Unit& unit : units) {
    names.emplace_back(unit.name);
    if (unit.name != name) continue;
    const Fraction number = parseNumber(join(split(text.substr(0, end), " \t"), " "));
    return inLowestTerms({number.numerator, product(number.denominator, unit.inOne)});
  }
  throw UsageError("write a number and one of the units " + join(names, ", "));
}

// Without an exponent, and with the fewest digits that give the same double again.
std::string shortestDecimal(double number) {
  std::array<char, 400> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), number, std::chars_format::fixed).ptr};
}

[[noreturn]] void fail(const toml::source_region& place, const std::string& problem) {
  throw UsageError(
      formatted("{}:{}:{}: {}", *place.path, place.begin.line, place.begin.column, problem));
}

/// The keys of one table, by type.
class Fields {
 public:
  Fields(const toml::node& node, const char* name, const std::vector<std::string>& known)
      : table_(node.as_table()), name_(name) {
    if (!table_) fail(node.source(), formatted("{} must be a table", name));
    for (const auto& [key, value] : *table_) {
      if (std::ranges::count(known, key.str()) != 0) continue;
      fail(key.source(),
           formatted("unknown key '{}' in {}; choose from {}", key.str(), name, join(known, ", ")));
    }
  }

  const toml::node* find(const char* key) const { return table_->get(key); }

  void require(const char* key) const {
    if (!find(key)) fail(table_->source(), formatted("{} has no {}", name_, key));
  }

  template <class Value>
  std::optional<Value> exactly(const char* key, const char* type) const {
    const toml::node* node = find(key);
    if (!node) return std::nullopt;
    const std::optional<Value> value = node->value_exact<Value>();
    if (!value) fail(node->source(), formatted("{} must be {}", key, type));
    return value;
  }

  /// What is out of range stays so.
  std::optional<uint32_t> count(const char* key) const {
    const auto number = exactly<int64_t>(key, "a whole number");
    if (!number) return std::nullopt;
    return static_cast<uint32_t>(std::clamp<int64_t>(*number, 0, UINT32_MAX));
  }

  template <class Choice>
  std::optional<Choice> choice(const char* key, Choice (*parse)(const std::string&)) const {
    const auto text = exactly<std::string>(key, "text in quotes");
    try {
      return text ? std::optional(parse(*text)) : std::nullopt;
    } catch (const UsageError& error) {
      fail(find(key)->source(), error.what());
    }
  }

  std::optional<Fraction> quantity(const char* key, std::span<const Unit> units) const {
    const std::string type =
        formatted("a number and a unit in quotes, such as \"40 {}\"", units[1].name);
    const auto text = exactly<std::string>(key, type.c_str());
    if (!text) return std::nullopt;
    return parsed(key, *text, [&] { return parseQuantity(*text, units); });
  }

  std::optional<double> amount(const char* key, std::span<const Unit> units) const {
    const auto exact = quantity(key, units);
    return exact ? std::optional(exact->seconds()) : std::nullopt;
  }

  std::optional<Duration> time(const char* key, Duration (*round)(Fraction, int64_t)) const {
    const auto exact = quantity(key, kTimeUnits);
    if (!exact) return std::nullopt;
    if (std::abs(exact->seconds()) > inSeconds(kLongestTime))
      fail(find(key)->source(), formatted("the {} must be from zero to an hour", key));
    return round(*exact, 1);
  }

  Fraction periodOfRate(const char* key) const {
    const toml::node& node = *find(key);
    const std::string text = node.is_integer()          ? std::to_string(node.as_integer()->get())
                             : node.is_floating_point() ? shortestDecimal(*node.value<double>())
                                                        : *exactly<std::string>(key, "a number");
    const Fraction rate = parsed(key, text, [&] { return parseNumber(text); });
    if (rate.numerator <= 0) fail(node.source(), formatted("{} must be more than zero", key));
    return {rate.denominator, rate.numerator};
  }

  const toml::array& list(const char* key, const char* example) const {
    require(key);
    const toml::node& node = *find(key);
    if (!node.is_array())
      fail(node.source(), formatted("{} must be a list, as in {}", key, example));
    return *node.as_array();
  }

 private:
  Fraction parsed(const char* key, const std::string& text,
                  const std::function<Fraction()>& parse) const {
    try {
      return parse();
    } catch (const UsageError& error) {
      fail(find(key)->source(), formatted("cannot read the {} '{}': {}", key, text, error.what()));
    }
  }

  const toml::table* table_;
  const char* name_;
};

EnergySource energySourceIn(const Fields& fields) {
  const auto parse = [](const std::string& name) {
    return parseChoice<EnergySource>("source of energy", name, kEnergySourceNames);
  };
  return fields.choice("energy-from", +parse).value_or(EnergySource::User);
}

Cost costIn(const Fields& fields) {
  fields.require("time");
  return {*fields.time("time", roundedUp), fields.amount("energy", kEnergyUnits)};
}

PeriodicStream streamIn(const toml::node& node) {
  const Fields fields(node, "the stream", {"name", "fps", "period", "deadline", "offset"});
  fields.require("name");
  if ((fields.find("fps") != nullptr) == (fields.find("period") != nullptr))
    fail(node.source(), "give the stream either fps or a period");
  return {*fields.exactly<std::string>("name", "text in quotes"),
          fields.find("fps") ? fields.periodOfRate("fps") : *fields.quantity("period", kTimeUnits),
          fields.time("deadline", roundedDown),
          fields.time("offset", roundedUp).value_or(Duration::zero())};
}

Cpu cpuIn(const toml::node& node) {
  const Fields fields(node, "[cpu]", {"cores", "time", "energy", "power", "energy-from"});
  fields.require("cores");
  return {*fields.count("cores"), costIn(fields), fields.amount("power", kPowerUnits),
          energySourceIn(fields)};
}

Gpu gpuIn(const toml::node& node) {
  const Fields fields(node, "[gpu]", {"batches", "power", "energy-from", "scheme"});
  Gpu gpu{{},
          fields.amount("power", kPowerUnits),
          energySourceIn(fields),
          fields.choice("scheme", parseScheme)};
  for (const toml::node& entry :
       fields.list("batches", R"([{size = 1, time = "4 ms", energy = "40 mJ"}])")) {
    const Fields batch(entry, "the batch", {"size", "time", "energy"});
    batch.require("size");
    gpu.batches.push_back({*batch.count("size"), costIn(batch)});
  }
  return gpu;
}

Plan planIn(const toml::table& root) {
  if (const toml::node* format = root.get("format");
      format && format->value_exact<int64_t>() != kFormat)
    fail(format->source(), formatted("this version of Twofold reads only format = {}", kFormat));
  const Fields fields(root, "the plan",
                      {"format", "reexecution", "most-hyperperiods", "stream", "cpu", "gpu"});
  Plan plan;
  plan.reexecution = fields.exactly<bool>("reexecution", "true or false").value_or(false);
  plan.mostHyperperiods = fields.count("most-hyperperiods").value_or(plan.mostHyperperiods);
  if (fields.find("stream")) {
    for (const toml::node& stream : fields.list("stream", "[[stream]]"))
      plan.streams.push_back(streamIn(stream));
  }
  if (const toml::node* cpu = fields.find("cpu")) plan.cpu = cpuIn(*cpu);
  if (const toml::node* gpu = fields.find("gpu")) plan.gpu = gpuIn(*gpu);
  return plan;
}

std::string inQuotes(const std::string& text) {
  std::ostringstream quoted;
  quoted << toml::toml_formatter(toml::value(text), toml::format_flags::allow_unicode_strings);
  return quoted.str();
}

std::string timeField(const char* key, Duration time) {
  return formatted("{} = \"{} ms\"", key, shortestDecimal(static_cast<double>(time.count()) / 1e6));
}

std::string costFields(const Cost& cost, const char* separator) {
  std::string time = timeField("time", cost.time);
  if (!cost.joules) return time;
  return formatted("{}{}energy = \"{:.6f} mJ\"", time, separator, 1e3 * *cost.joules);
}

std::string energyFields(std::optional<double> watts, EnergySource source) {
  return (watts ? formatted("power = \"{:.6f} W\"\n", *watts) : "") +
         formatted("energy-from = \"{}\"\n", nameOf(source));
}

}  // namespace

Plan readPlan(const std::string& path) {
  toml::table root;
  try {
    root = readToml(path, kMaxBytes);
  } catch (const toml::parse_error& error) {
    fail(error.source(), std::string(error.description()));
  }
  Plan plan = planIn(root);
  try {
    validate(plan);
  } catch (const BadPlan& error) {
    if (const toml::node* node = root.at_path(error.place).node())
      fail(node->source(), error.cause);
    throw UsageError(formatted("{}: {}", path, error.cause));
  }
  return plan;
}

std::string toToml(const Plan& plan) {
  validate(plan);
  std::string text = formatted("format = {}\nreexecution = {}\nmost-hyperperiods = {}\n", kFormat,
                               plan.reexecution, plan.mostHyperperiods);
  for (const PeriodicStream& stream : plan.streams) {
    text += formatted("\n[[stream]]\nname = {}\nperiod = \"{}/{} s\"\n", inQuotes(stream.name),
                      stream.period.numerator, stream.period.denominator);
    if (stream.deadline) text += timeField("deadline", *stream.deadline) + "\n";
    if (stream.offset != Duration::zero()) text += timeField("offset", stream.offset) + "\n";
  }
  if (const auto& cpu = plan.cpu) {
    text += formatted("\n[cpu]\ncores = {}\n{}\n{}", cpu->cores, costFields(cpu->item, "\n"),
                      energyFields(cpu->watts, cpu->energySource));
  }
  if (const auto& gpu = plan.gpu) {
    text += "\n[gpu]\n" + energyFields(gpu->watts, gpu->energySource);
    if (gpu->scheme) text += formatted("scheme = \"{}\"\n", twofold::nameOf(*gpu->scheme));
    text += "batches = [\n";
    for (const Batch& batch : gpu->batches)
      text += formatted("  {{size = {}, {}}},\n", batch.size, costFields(batch.cost, ", "));
    text += "]\n";
  }
  return text;
}

}  // namespace twofold::schedule
