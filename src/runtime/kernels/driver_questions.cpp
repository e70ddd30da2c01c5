#include "runtime/kernels/driver_questions.h"

#include <algorithm>

#include <twofold/error.h>

#include "record/reason.h"
#include "runtime/kernels/bundle.h"
#include "runtime/kernels/compiler_client.h"
#include "runtime/kernels/program_source.h"
#include "support/digest.h"
#include "support/text.h"

namespace twofold {
namespace {

using Strings = std::vector<std::string>;

// Its names have a prefix because it is built with the program's own definitions.
constexpr const char* kProbe = R"(
#define TWOFOLD_QUOTE(...) #__VA_ARGS__
#define TWOFOLD_TEXT(...) TWOFOLD_QUOTE(__VA_ARGS__)
__constant char twofold_answers[] =
{}".";
__kernel void twofold_answer(__global char* twofold_out, __global int* twofold_numbers) {{
  for (int twofold_at = 0; twofold_at < sizeof twofold_answers && twofold_at < {}; ++twofold_at)
    twofold_out[twofold_at] = twofold_answers[twofold_at];
{}}})";

bool isAboutAFile(std::string_view question) { return question.starts_with("__has_include("); }

// "(int)NAME" asks for a constant that is no macro, so only code can read it.
bool isAboutANumber(std::string_view question) { return question.starts_with("(int)"); }

// One line of the probe's text: "=" and the answer, or "-".
std::string lineFor(std::string_view question) {
  if (isAboutANumber(question)) return "\"=\\n\"\n";
  std::string answer = formatted("\"=\" TWOFOLD_TEXT({})", question);
  if (question.starts_with(kWhetherDefined)) {
    question.remove_prefix(kWhetherDefined.size());
    answer = "\"=1\"";
  } else if (isAboutAFile(question)) {
    answer = formatted("#if {}\n\"=1\"\n#else\n\"=0\"\n#endif", question);
  }
  return formatted("#ifdef {}\n{}\n#else\n\"-\"\n#endif\n\"\\n\"\n",
                   question.substr(0, question.find('(')), answer);
}

std::string runProbe(Device& device, const Strings& questions, const Strings& options) try {
  // Every device has this much constant memory.
  constexpr size_t kMaxBytes = 64 << 10;
  std::string pieces;
  std::string statements;
  for (size_t index = 0; index < questions.size(); ++index) {
    pieces += lineFor(questions[index]);
    if (isAboutANumber(questions[index]))
      statements += formatted("twofold_numbers[{}] = {};\n", index, questions[index]);
  }
  const auto kernel = device.build(formatted(kProbe, pieces, kMaxBytes, statements), options)
                          ->kernel("twofold_answer");
  std::string text(kMaxBytes, '\0');
  std::vector<int32_t> numbers(questions.size());
  const auto textMemory = device.allocate(kMaxBytes, std::as_bytes(std::span(text)));
  const auto numberMemory = device.allocate(std::span(numbers).size_bytes(), {});
  const std::unique_ptr<Queue> queue = device.createQueue();
  queue->launch(*kernel, {textMemory, numberMemory}, {});
  queue->read(*textMemory, 0, std::as_writable_bytes(std::span(text)));
  queue->read(*numberMemory, 0, std::as_writable_bytes(std::span(numbers)));
  Strings lines = split(text.substr(0, text.find('\0')), "\n");
  for (size_t index = 0; index < std::min(lines.size(), questions.size()); ++index) {
    if (isAboutANumber(questions[index])) lines[index] += formatted("({})", numbers[index]);
  }
  return join(lines, "\n");
} catch (const DriverError& error) {
  throw Error("the driver does not say how it reads the source: " + firstError(error.what()));
}

DriverAnswers ask(Device& device, const Cache& cache, const Strings& questions,
                  const Strings& options) {
  const DeviceInfo& info = device.info();
  const std::string key =
      "macros-" + digest({kProbe, info.name, info.driver, join(info.target.extensions, " "),
                          join(questions, "\n"), join(options, " ")});
  // Files come and go.
  const bool lasts = std::ranges::none_of(questions, isAboutAFile);
  const std::optional<std::string> cached = lasts ? cache.load(key) : std::nullopt;
  const std::string text = cached ? *cached : runProbe(device, questions, options);
  const Strings lines = split(text, "\n");
  if (lines.size() != questions.size() + 1 || lines.back() != ".")
    throw Error("the driver's macros that it uses are too long to be read");
  if (lasts && !cached) cache.store(key, text);
  DriverAnswers answers;
  for (size_t index = 0; index < questions.size(); ++index) {
    const std::string& line = lines[index];
    answers[questions[index]] = line == "-" ? std::nullopt : std::optional(line.substr(1));
  }
  return answers;
}

// Undoes splitOptions, since the driver takes one line.
Strings quoted(Strings options) {
  for (std::string& option : options) {
    if (option.find_first_of(" \t\r\n") == std::string::npos) continue;
    // PoCL takes quotes only around the value of an option.
    size_t value = option.starts_with("-I") ? 2 : 0;
    if (const size_t equals = option.find('='); equals < option.find_first_of(" \t\r\n"))
      value = equals + 1;
    option = formatted("{}\"{}\"", option.substr(0, value), option.substr(value));
  }
  return options;
}

// The first bundles of format 1 were keyed before the compiler asked questions.
DriverAnswers answersInEarlyBundleKeys(Device& device, const Cache& cache,
                                       const ProgramSource& source) {
  const Strings names = macrosInEarlyBundleKeys(source);
  if (names.empty()) return {};
  const Strings& options = source.options;
  Strings standard;
  std::ranges::copy_if(options, std::back_inserter(standard),
                       [](const std::string& option) { return option.starts_with("-cl-"); });
  DriverAnswers answers = ask(device, cache, names, standard);
  for (size_t index = 0; index < options.size(); ++index) {
    if (!options[index].starts_with("-D") && !options[index].starts_with("-U")) continue;
    const bool separate = options[index].size() == 2 && index + 1 < options.size();
    const std::string definition = separate ? options[++index] : options[index].substr(2);
    answers.erase(definition.substr(0, definition.find_first_of("=(")));
  }
  return answers;
}

// Some drivers take further options for every build from the environment.
Strings withDriversOptions(const DeviceInfo& device, Strings options) {
  const auto from = [&](std::string_view vendor, const char* variable) {
    const char* value =
        device.driver.find(vendor) == std::string::npos ? nullptr : getenv(variable);
    return splitOptions(value ? value : "");
  };
  if (Strings replacing = from("AMD-APP", "AMD_OCL_BUILD_OPTIONS"); !replacing.empty())
    options = std::move(replacing);
  for (const Strings& more :
       {from("AMD-APP", "AMD_OCL_BUILD_OPTIONS_APPEND"), from("PoCL", "POCL_EXTRA_BUILD_FLAGS")})
    options.insert(options.end(), more.begin(), more.end());
  return options;
}

CompileResult compileUntilAnswered(Device& device, const Cache& cache, CompileRequest request,
                                   const CompileFunction& compile) {
  // A round reveals at least one more level of nested conditionals.
  constexpr size_t kMostRounds = 32;
  request.asksDriver = true;
  for (size_t round = 0; round < kMostRounds * (1 + request.source.linked.size()); ++round) {
    CompileResult result = compile(request);
    if (result.questions.empty()) return result;
    ProgramSource& asking = result.askingSource == 0
                                ? request.source
                                : request.source.linked.at(result.askingSource - 1);
    asking.deviceMacros.merge(ask(device, cache, result.questions, quoted(asking.options)));
  }
  throw Error("its conditionals on the driver's macros nest too deeply");
}

}  // namespace

CompileResult compileAsDriverWould(Device& device, const Cache& cache, CompileRequest request,
                                   const CompileFunction& compile) {
  if (request.source.language != Language::OpenCl) return compile(request);
  request.source.options = withDriversOptions(device.info(), request.source.options);
  for (ProgramSource& other : request.source.linked)
    other.options = withDriversOptions(device.info(), other.options);
  CompileResult result;
  try {
    result = compileUntilAnswered(device, cache, request, compile);
  } catch (const Unprotectable& why) {
    if (why.code() != ReasonCode::NotInBundle) throw;
    request.source.deviceMacros = answersInEarlyBundleKeys(device, cache, request.source);
    request.asksDriver = true;
    result = compile(request);
    if (!result.questions.empty()) throw;
  }
  for (const std::string& file : result.otherFiles) {
    if (changedSinceCapture(file, request.source))
      throw Error(formatted("{}, which a macro names, changed after the program was built", file));
  }
  return result;
}

}  // namespace twofold
