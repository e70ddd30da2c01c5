#include "record/journal.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "manifest/control_block.h"
#include "support/text.h"

namespace twofold {
namespace {

constexpr size_t kSegmentBytes = size_t{256} << 10;
constexpr size_t kMaxFieldBytes = 16 << 10;
constexpr size_t kMaskWords = layout::kMaxUnits / 32;
constexpr const char* kNoVerdict = "the process ended before these launches were checked";

std::string numbersText(std::span<const uint32_t> numbers) {
  std::string text;
  for (const uint32_t number : numbers) text += std::to_string(number) + " ";
  return text;
}

std::vector<uint32_t> parseNumbers(std::string_view text) {
  std::vector<uint32_t> numbers;
  for (const std::string& word : split(text, " ")) {
    numbers.push_back(static_cast<uint32_t>(parseUnsigned(word).value_or(0)));
  }
  return numbers;
}

std::vector<std::string> parseFields(std::string_view bytes) {
  constexpr size_t kMostFields = 13;
  std::vector<std::string> fields(kMostFields);
  for (std::string& field : fields) {
    field = bytes.substr(0, bytes.find('\0'));
    bytes.remove_prefix(std::min(field.size() + 1, bytes.size()));
  }
  return fields;
}

void addLaunches(const KernelRecord& more, RunRecord& record) {
  if (more.launches == 0) return;
  (more.unprotectedReason ? record.unprotectedLaunches : record.protectedLaunches) += more.launches;
  const auto key = [](const KernelRecord& kernel) {
    return std::tie(kernel.name, kernel.scheme, kernel.device, kernel.unprotectedReason);
  };
  const auto same = std::ranges::find(record.kernels, key(more), key);
  if (same == record.kernels.end()) {
    record.kernels.push_back(more);
    return;
  }
  if (more.verdictLatency) {
    const Latency earlier = same->verdictLatency.value_or(Latency{});
    const double share =
        static_cast<double>(more.launches) / static_cast<double>(same->launches + more.launches);
    same->verdictLatency = {std::lerp(earlier.meanSeconds, more.verdictLatency->meanSeconds, share),
                            std::max(earlier.longestSeconds, more.verdictLatency->longestSeconds)};
  }
  std::ranges::transform(same->twinGaps, more.twinGaps, same->twinGaps.begin(), std::plus());
  same->launches += more.launches;
  if (more.seconds) same->seconds = same->seconds.value_or(0) + *more.seconds;
  for (size_t replica = 0; replica < 2; ++replica) {
    std::vector<uint32_t> units;
    std::ranges::set_union(same->units.at(replica), more.units.at(replica),
                           std::back_inserter(units));
    same->units.at(replica) = units;
  }
}

std::string nanosecondsText(double seconds) { return std::to_string(std::llround(seconds * 1e9)); }
double secondsOf(uint64_t nanoseconds) { return 1e-9 * static_cast<double>(nanoseconds); }

std::vector<std::string> fieldsOf(const FaultRecord& fault) {
  return {fault.kind,
          fault.kernel,
          std::to_string(fault.launch),
          fault.groups ? numbersText(*fault.groups) : "",
          numbersText(fault.units[0]),
          numbersText(fault.units[1]),
          fault.description,
          fault.device,
          fault.diagnosis,
          numbersText(fault.quarantined),
          fault.resolution,
          nanosecondsText(fault.secondsToVerdict),
          fault.recovered ? nanosecondsText(fault.secondsToRecovery.value_or(0)) : ""};
}

FaultRecord parseFault(const std::vector<std::string>& fields) {
  FaultRecord fault{.kind = fields[0],
                    .kernel = fields[1],
                    .launch = parseUnsigned(fields[2]).value_or(0),
                    .units = {parseNumbers(fields[4]), parseNumbers(fields[5])},
                    .description = fields[6],
                    .device = fields[7],
                    .recovered = !fields[12].empty(),
                    .diagnosis = fields[8],
                    .quarantined = parseNumbers(fields[9]),
                    .resolution = fields[10],
                    .secondsToVerdict = secondsOf(parseUnsigned(fields[11]).value_or(0))};
  const std::vector<uint32_t> groups = parseNumbers(fields[3]);
  if (groups.size() == 2) fault.groups = {groups[0], groups[1]};
  if (fault.recovered) fault.secondsToRecovery = secondsOf(parseUnsigned(fields[12]).value_or(0));
  return fault;
}

void replaceFault(const FaultRecord& fault, RunRecord& record) {
  const auto key = [](const FaultRecord& each) { return std::tie(each.kernel, each.launch); };
  const auto earlier =
      std::ranges::find(record.faults.rbegin(), record.faults.rend(), key(fault), key);
  if (earlier != record.faults.rend()) *earlier = fault;
}

}  // namespace

// Null-terminated fields follow it. A size of 0 ends the segment.
struct Journal::Tally::Entry {
  uint32_t size;
  Kind kind;
  uint64_t launches;
  uint64_t verdicts;
  uint64_t timings;
  uint64_t nanoseconds;
  uint64_t latencyNanoseconds;
  uint64_t longestLatencyNanoseconds;
  TwinGaps twinGaps;
  std::array<std::array<uint32_t, kMaskWords>, 2> unitMasks;
};

void Journal::Tally::countLaunch() { ++std::atomic_ref(entry_->launches); }
void Journal::Tally::uncountLaunch() { --std::atomic_ref(entry_->launches); }

void Journal::Tally::countVerdict(std::span<const uint32_t> unitMasks,
                                  std::span<const uint32_t> twinGaps,
                                  std::chrono::nanoseconds latency) {
  for (size_t index = 0; index < twinGaps.size(); ++index) {
    if (twinGaps[index] != 0) std::atomic_ref(entry_->twinGaps.at(index)) += twinGaps[index];
  }
  const auto nanoseconds = static_cast<uint64_t>(latency.count());
  std::atomic_ref(entry_->latencyNanoseconds) += nanoseconds;
  const std::atomic_ref longest(entry_->longestLatencyNanoseconds);
  uint64_t known = longest;
  while (known < nanoseconds && !longest.compare_exchange_weak(known, nanoseconds)) {
  }
  const size_t words = unitMasks.size() / 2;
  for (size_t index = 0; index < unitMasks.size(); ++index) {
    const std::atomic_ref word(entry_->unitMasks.at(index / words).at(index % words));
    if ((unitMasks[index] & ~word.load()) != 0) word |= unitMasks[index];
  }
  ++std::atomic_ref(entry_->verdicts);
}

void Journal::Tally::addTiming(uint64_t nanoseconds) {
  std::atomic_ref(entry_->nanoseconds) += nanoseconds;
  ++std::atomic_ref(entry_->timings);
}

Journal::Journal() : file_(memfd_create("twofold-journal", MFD_CLOEXEC)) {
  if (!file_) throwSystemError("cannot create the run record");
}

Journal::Journal(const std::filesystem::path& directory) {
  std::string name = directory / formatted("{:010}-XXXXXX", getpid());
  file_ = FileDescriptor(mkostemp(name.data(), O_CLOEXEC));
  if (!file_) throwSystemError("cannot create the run record in " + directory.string());
}

Journal::~Journal() {
  for (const auto segment : segments_) munmap(segment.data(), segment.size());
}

Journal::Tally::Entry* Journal::append(Kind kind, const std::vector<std::string>& fields) {
  std::string text;
  for (const std::string& field : fields) {
    text += field.substr(0, std::min(field.find('\0'), kMaxFieldBytes)) + '\0';
  }
  const size_t size = (sizeof(Tally::Entry) + text.size() + 7) / 8 * 8;
  if (segments_.empty() || usedInSegment_ + size > kSegmentBytes) {
    // Reserved now, so that a full disk is an error here and not a signal later.
    const auto offset = static_cast<off_t>(segments_.size() * kSegmentBytes);
    errno = posix_fallocate(file_.get(), offset, kSegmentBytes);
    if (errno != 0) throwSystemError("cannot extend the run record");
    void* memory =
        mmap(nullptr, kSegmentBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), offset);
    if (memory == MAP_FAILED) throwSystemError("cannot map the run record");
    segments_.emplace_back(static_cast<std::byte*>(memory), kSegmentBytes);
    usedInSegment_ = 0;
  }
  std::byte* place = segments_.back().data() + usedInSegment_;
  usedInSegment_ += size;
  auto* entry = reinterpret_cast<Tally::Entry*>(place);
  entry->kind = kind;
  std::memcpy(place + sizeof *entry, text.data(), text.size());
  std::atomic_ref(entry->size) = static_cast<uint32_t>(size);  // Last: now it is whole.
  return entry;
}

Journal::Tally Journal::tally(const std::string& kernel, const std::string& scheme,
                              const DeviceInfo& device, const std::optional<Reason>& reason) {
  const std::scoped_lock lock(mutex_);
  const std::vector<std::string> fields{kernel, scheme, device.name, reason ? reason->text : ""};
  Tally& tally = tallies_[fields];
  if (!tally.entry_) tally.entry_ = append(Kind::Kernel, fields);
  return tally;
}

uint64_t Journal::numberLaunch(const std::string& kernel) {
  const std::scoped_lock lock(mutex_);
  return ++launchNumbers_[kernel];
}

void Journal::restartNumbering() {
  const std::scoped_lock lock(mutex_);
  launchNumbers_.clear();
}

void Journal::addFault(const FaultRecord& fault) {
  const std::scoped_lock lock(mutex_);
  append(Kind::Fault, fieldsOf(fault));
}

void Journal::resolveFault(const FaultRecord& fault) {
  const std::scoped_lock lock(mutex_);
  append(Kind::Resolution, fieldsOf(fault));
}

void Journal::addPlantedFault() {
  const std::scoped_lock lock(mutex_);
  append(Kind::Planted, {});
}

void Journal::addNote(const std::string& note) {
  const std::scoped_lock lock(mutex_);
  if (notes_.insert(note).second) append(Kind::Note, {note});
}

void Journal::addStop(const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  append(Kind::Stop, {cause});
}

void Journal::merge(std::string_view bytes, RunRecord& record) {
  for (size_t offset = 0; offset + sizeof(Tally::Entry) <= bytes.size();) {
    Tally::Entry entry{};
    std::memcpy(&entry, bytes.data() + offset, sizeof entry);
    if (entry.size < sizeof entry || kSegmentBytes - offset % kSegmentBytes < sizeof entry) {
      offset = (offset / kSegmentBytes + 1) * kSegmentBytes;
      continue;
    }
    const auto fields = parseFields(bytes.substr(offset + sizeof entry, entry.size - sizeof entry));
    offset += entry.size;
    if (entry.kind == Kind::Fault) record.faults.push_back(parseFault(fields));
    if (entry.kind == Kind::Resolution) replaceFault(parseFault(fields), record);
    if (entry.kind == Kind::Planted) ++record.plantedFaults;
    if (entry.kind == Kind::Note || entry.kind == Kind::Stop) {
      std::vector<std::string>& texts = entry.kind == Kind::Note ? record.notes : record.stops;
      if (std::ranges::count(texts, fields[0]) == 0) texts.push_back(fields[0]);
    }
    if (entry.kind != Kind::Kernel) continue;
    const auto add = [&](KernelRecord kernel) {
      if (entry.timings != 0) {
        kernel.seconds = secondsOf(entry.nanoseconds) / static_cast<double>(entry.timings) *
                         static_cast<double>(kernel.launches);
      }
      addLaunches(kernel, record);
    };
    add({fields[0],
         fields[1],
         fields[2],
         entry.verdicts,
         std::nullopt,
         {unitsInMask(entry.unitMasks[0]), unitsInMask(entry.unitMasks[1])},
         std::nullopt,
         Latency{secondsOf(entry.latencyNanoseconds / std::max<uint64_t>(entry.verdicts, 1)),
                 secondsOf(entry.longestLatencyNanoseconds)},
         entry.twinGaps});
    add({fields[0], fields[1], fields[2], entry.launches - std::min(entry.launches, entry.verdicts),
         fields[3].empty() ? kNoVerdict : fields[3]});
  }
}

RunRecord Journal::read() const {
  const std::scoped_lock lock(mutex_);
  RunRecord record;
  for (const auto segment : segments_) {
    merge({reinterpret_cast<const char*>(segment.data()), segment.size()}, record);
  }
  return record;
}

RunRecord Journal::readDirectory(const std::filesystem::path& directory) {
  const std::set<std::filesystem::path> files(std::filesystem::directory_iterator(directory), {});
  RunRecord record;
  for (const auto& file : files) merge(readFile(file, SIZE_MAX), record);
  return record;
}

std::vector<uint32_t> unitsInMask(std::span<const uint32_t> mask) {
  std::vector<uint32_t> units;
  for (uint32_t unit = 0; unit < mask.size() * 32; ++unit) {
    if ((mask[unit / 32] >> unit % 32 & 1) != 0) units.push_back(unit);
  }
  return units;
}

}  // namespace twofold
