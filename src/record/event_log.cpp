#include "record/event_log.h"

#include <mutex>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device/nvml.h"
#include "record/journal.h"
#include "support/origin_json.h"
#include "support/outputs.h"
#include "support/text.h"

namespace twofold {
namespace {

constexpr int kFormat = 1;

// Keeps a line that another process is writing from looking cut short. The log works without it.
class FileLock {
 public:
  explicit FileLock(int descriptor) : descriptor_(descriptor) { flock(descriptor_, LOCK_EX); }
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock() { flock(descriptor_, LOCK_UN); }

 private:
  int descriptor_;
};

bool endsInMidLine(const FileDescriptor& file) {
  struct stat status{};
  char last = '\n';
  return file && fstat(file.get(), &status) == 0 && status.st_size > 0 &&
         pread(file.get(), &last, 1, status.st_size - 1) == 1 && last != '\n';
}

Json headerOf(const char* event, const DeviceInfo& device, const std::string& bundle) {
  const Telemetry telemetry = readTelemetry(device.uuid);
  const Origin origin = currentOrigin(bundle);
  Json header{{"format", kFormat},
              {"event", event},
              {"time", origin.started},
              {"host", origin.host},
              {"twofold_version", origin.version}};
  header.update(processToJson(currentProcess()));
  header.update({{"bundle", bundleToJson(origin.bundle)},
                 {"device", deviceToJson(recordOf(device))},
                 {"telemetry",
                  {{"temperature_c", orNull(telemetry.celsius)},
                   {"sm_clock_mhz", orNull(telemetry.smMegahertz)},
                   {"memory_clock_mhz", orNull(telemetry.memoryMegahertz)},
                   {"ecc_corrected", orNull(telemetry.correctedEccErrors)},
                   {"ecc_uncorrected", orNull(telemetry.uncorrectedEccErrors)}}}});
  return header;
}

}  // namespace

EventLog::EventLog(const std::string& path, std::string bundle)
    : path_(path), bundle_(std::move(bundle)) {
  if (path.empty()) return;
  requireReplaceable("the event log", path, FileKind::EventLog);
  file_ = FileDescriptor(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file_) throwSystemError("cannot write " + path);
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path, ignored))
    reader_ = FileDescriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

template <class Describe>
void EventLog::append(const char* event, const DeviceInfo& device, const Describe& describe) const {
  if (!file_) return;
  // Threads share the descriptor, and with it the file's lock.
  static std::mutex mutex;
  const std::scoped_lock threadLock(mutex);
  try {
    Json record = headerOf(event, device, bundle_);
    describe(record);
    const std::string line =
        record.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
    const FileLock processLock(file_.get());
    writeAll(file_.get(), endsInMidLine(reader_) ? "\n" + line : line, path_);
  } catch (const std::exception& error) {
    if (!std::exchange(complained_, true))
      printMessage(formatted("the log is missing events: {}", error.what()));
  }
}

void EventLog::deviceOpened(const DeviceInfo& device) const {
  append("device_opened", device, [&](Json& record) { record["units"] = device.units; });
}

void EventLog::faultDetected(const DeviceInfo& device, const FaultRecord& fault) const {
  append("fault_detected", device, [&](Json& record) { record["fault"] = faultToJson(fault); });
}

void EventLog::faultResolved(const DeviceInfo& device, const FaultRecord& fault) const {
  append("fault_resolved", device, [&](Json& record) { record["fault"] = faultToJson(fault); });
}

void EventLog::unitDisagreed(const DeviceInfo& device, uint32_t unit, const std::string& work,
                             bool planted) const {
  append("unit_disagreed", device, [&](Json& record) {
    record.update({{"unit", unit}, {"work", work}, {"planted", planted}});
  });
}

void EventLog::screenFinished(const DeviceInfo& device, const std::string& verdict,
                              const std::vector<uint32_t>& badUnits) const {
  append("screen_finished", device,
         [&](Json& record) { record.update({{"verdict", verdict}, {"bad_units", badUnits}}); });
}

}  // namespace twofold
