// The readers of settings, records and lists. An input's first byte chooses one. Each may refuse
// the rest with a UsageError; what it accepts must be fit for use, and survive being written again.
#include "cli/configuration.h"
#include "memory_file.h"
#include "record/journal_entry.h"
#include "record/journal_reader.h"
#include "report/json.h"
#include "report/overview.h"
#include "report/page/page.h"
#include "runtime/config/schemes.h"
#include "runtime/config/settings.h"
#include "runtime/kernels/bundle.h"
#include "runtime/kernels/program_source.h"
#include "runtime/units/quarantine.h"
#include "support/fault_json.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::test {
namespace {

namespace fs = std::filesystem;

void require(bool condition) {
  if (!condition) std::abort();
}

/// What Twofold wrote, it must not refuse.
void requireAccepted(const std::function<void()>& read) try {
  read();
} catch (const UsageError& error) {
  throw std::logic_error(error.what());
}

const fs::path& folderWith(const char* name, std::string_view bytes) {
  static std::map<std::string, TemporaryDirectory> folders;
  const fs::path& folder = folders[name].path();
  replaceFile(folder / name, bytes);
  return folder;
}

Options throughEnvironment(const EnvironmentChanges& variables) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.value_or("").c_str(), 1);
  return optionsFromEnvironment();
}

const Options kOptions{.scheme = Scheme::InterFp,
                       .mirrorLimit = 4096,
                       .deadline = std::chrono::milliseconds(20),
                       .rules = {{"gemm*", Scheme::Twice}, {"a b", Scheme::InterFp, Hash::Xor, 2}}};

// The values of the variables, each ended by a zero byte.
std::string sampleSettings() {
  std::string text;
  for (const auto& [name, value] : toEnvironment(kOptions)) text += value.value_or("") + '\0';
  return text;
}

void readSettings(const std::string& text) {
  EnvironmentChanges variables = toEnvironment({});
  size_t at = 0;
  for (auto& [name, value] : variables) {
    value = text.c_str() + std::min(at, text.size());
    at += value->size() + 1;
  }
  const EnvironmentChanges once = toEnvironment(throughEnvironment(variables));
  requireAccepted([&] { require(toEnvironment(throughEnvironment(once)) == once); });
}

void readConfiguration(const std::string& text) {
  const Options options{.rules = cli::readConfiguration(MemoryFile(text).path()).rules};
  methodFor(options, "_ZN4blas4gemmIfEEvPT_");
  requireAccepted([&] {
    require(std::ranges::equal(throughEnvironment(toEnvironment(options)).rules, options.rules, {},
                               &KernelRule::pattern, &KernelRule::pattern));
  });
}

// Build options, and from the second line on a source. Its includes stay in a folder of their own.
void readProgram(const std::string& input) {
  std::string text = input;
  std::erase_if(text, [](char byte) { return byte == '/' || byte == '.'; });
  const fs::path before = fs::current_path();
  fs::current_path(folderWith("self", text));
  const ProgramSource source = captureSource(text, text.substr(0, text.find('\n')));
  fs::current_path(before);
  macrosInEarlyBundleKeys(source);
  require(decode<ProgramSource>(encode(source))->options == source.options);
}

const CompileResult kResult{
    .kernels = {{.name = "k", .arguments = {{"out"}}, .extraParameters = {{}}}},
    .code = "kernel void k() {}"};

template <class Message>
void readMessage(const std::string& bytes) {
  if (const auto message = decode<Message>(bytes))
    require(encode(decode<Message>(encode(*message)).value()) == encode(*message));
}

void readManifest(const std::string& text) {
  if (const auto result = fromManifestText(text))
    require(fromManifestText(toManifestText(*result, {})).has_value());
}

void showRecords(const std::string& text) {
  const RecordSet records = readRecords({MemoryFile(text).path()});
  require(summarise(records).find('\033') == std::string::npos);
  require(toHtml(records, "0").find("<script") == std::string::npos);
  const std::string again = records.runs.empty() ? toJson(records.campaigns.at(0).record)
                                                 : toJson(records.runs[0].outcome);
  // The short form of a run is only read.
  if (records.runs.empty()) requireAccepted([&] { readRecords({MemoryFile(again).path()}); });
}

const FaultRecord kFault{"mismatch", "<script>", 2, std::array{0U, 3U}, {{{0}, {1}}}, "\033[2J"};

std::string sampleRun() {
  return toJson(RunOutcome{
      .command = {"app"},
      .scheme = "diverse",
      .programStatus = 0,
      .record = {{{"k", "diverse", "gpu", 2, {}, {{{0, 2}, {1}}}, 0.5, Latency{1, 2}, {1, 2}},
                  {"j", "diverse", "gpu", 1, "why"}},
                 {kFault},
                 2,
                 1,
                 0,
                 {"note"}}});
}

std::string sampleCampaign() {
  return toJson(CampaignRecord{
      .identity = {{"app"}, "diverse", "auto", false, FaultModel::Memory, 1, 3, "exact", "0"},
      .devices = {"gpu"},
      .launches = 2,
      .notInjected = {{"j", "", "", 1, "why"}},
      .trials = {
          {.number = 0, .outcome = Outcome::SilentCorruption, .kernel = "k", .buffer = "k: a"},
          {.number = 2, .outcome = Outcome::Recovered, .site = "s", .secondsToVerdict = 1}}});
}

std::string sampleJournal() {
  const auto entry = [](EntryKind kind, const std::string& body) {
    const EntryHeader header{static_cast<uint32_t>(sizeof header + body.size()), kind};
    return std::string(reinterpret_cast<const char*>(&header), sizeof header) + body;
  };
  const std::string fault = faultToJson(kFault).dump();
  return entry(EntryKind::Kernel, std::string(sizeof(KernelCounters), '\1') +
                                      R"({"name":"k","scheme":"diverse","device":"gpu",)"
                                      R"("device_uuid":"","reason_code":"","reason":""})") +
         entry(EntryKind::Fault, fault) + entry(EntryKind::Resolution, fault);
}

void readJournal(const std::string& bytes) {
  JournalReader reader;
  reader.merge(std::as_bytes(std::span(bytes)));
  toJson(RunOutcome{.record = reader.record()});
}

void extendQuarantine(const std::string& text) {
  const std::string path = folderWith("list.json", text) / "list.json";
  Quarantine list(path);
  requireAccepted([&] {
    DeviceInfo device;
    device.uuid = "GPU-1a";
    list.add(device, 7, "test");
    require(Quarantine(path).unitsOf(device).contains(7));
  });
}

struct Reader {
  std::function<void(const std::string&)> read;
  std::string sample;
};

const std::vector<Reader>& readers() {
  static const std::vector<Reader> kReaders{
      {parseFaultSpec, "kernel=k*,launch=all,unit=3,replica=1,group=9,bit=63"},
      {readSettings, sampleSettings()},
      {readConfiguration,
       "format = 1\n[[kernel]]\nmatch = \"g*\"\nscheme = 'inter-fp'\nhash = 'xor'\nfp-every = 4\n"},
      {readProgram, "-I x \"-DA=1 2\"\n#include \"self\"\n#if cl_khr_fp64 \\\r\n || __x\n#endif\n"},
      {readMessage<CompileRequest>,
       encode(CompileRequest{.source = {.deviceMacros = {{"A", {}}}}})},
      {readMessage<CompileResult>, encode(kResult)},
      {readManifest, toManifestText(kResult, {})},
      {showRecords, sampleRun()},
      {showRecords, sampleCampaign()},
      {parseTrialLine, toJsonLine({.number = 1, .kernel = "k"})},
      {readJournal, sampleJournal()},
      {extendQuarantine, R"({"format": 1, "quarantine": {"GPU-1a": {"units": [2, {"unit": 3}]}}})"},
      {[](const std::string& text) { Bundle(folderWith("SHA256SUMS", text), false).verify(); },
       std::string(64, 'a') + " *format\r\n"}};
  return kReaders;
}

}  // namespace
}  // namespace twofold::test

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

// Now and then it starts again from a sample, so it needs no files to begin with.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  const auto& readers = twofold::test::readers();
  if (seed % 16 == 0 && room != 0) {
    data[0] = seed / 16 % readers.size();
    size = 1 + readers[data[0]].sample.copy(reinterpret_cast<char*>(data + 1), room - 1);
  }
  return LLVMFuzzerMutate(data, size, room);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto& readers = twofold::test::readers();
  if (size == 0 || data[0] >= readers.size()) return -1;
  try {
    readers[data[0]].read({data + 1, data + size});
  } catch (const twofold::UsageError& error) {
    twofold::test::require(*error.what() != '\0');
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
