#include "record/journal.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include <unistd.h>

#include "record/journal_entry.h"
#include "record/journal_reader.h"
#include "record/run_link.h"
#include "support/origin_json.h"
#include "support/text.h"

namespace twofold {
namespace {

// Texts are cut short, so that any entry fits a segment.
std::string encode(Json object) {
  constexpr size_t kLongestText = size_t{16} << 10;
  for (Json& value : object) {
    if (auto* text = value.get_ptr<std::string*>(); text && text->size() > kLongestText)
      text->resize(kLongestText);
  }
  return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string encodeText(const std::string& text) { return encode({{"text", text}}); }

std::string encodeDevice(const DeviceInfo& device) {
  Json json = deviceToJson(recordOf(device));
  json["pid"] = getpid();
  return encode(json);
}

}  // namespace

void Journal::Tally::countLaunch() { ++std::atomic_ref(counters_->launches); }
void Journal::Tally::uncountLaunch() { --std::atomic_ref(counters_->launches); }

void Journal::Tally::moveLaunches(uint64_t launches, Tally& to) {
  std::atomic_ref(to.counters_->launches) += launches;
  std::atomic_ref(counters_->launches) -= launches;
}

void Journal::Tally::countVerdict(std::span<const uint32_t> unitMasks,
                                  std::span<const uint32_t> twinGaps,
                                  std::chrono::nanoseconds latency, uint64_t launches) {
  for (size_t index = 0; index < twinGaps.size(); ++index) {
    if (twinGaps[index] != 0) std::atomic_ref(counters_->twinGaps.at(index)) += twinGaps[index];
  }
  const auto nanoseconds = static_cast<uint64_t>(latency.count());
  std::atomic_ref(counters_->latencyNanoseconds) += nanoseconds * launches;
  const std::atomic_ref longest(counters_->longestLatencyNanoseconds);
  uint64_t known = longest;
  while (known < nanoseconds && !longest.compare_exchange_weak(known, nanoseconds)) {
  }
  const size_t words = unitMasks.size() / 2;
  for (size_t index = 0; index < unitMasks.size(); ++index) {
    const std::atomic_ref word(counters_->unitMasks.at(index / words).at(index % words));
    if ((unitMasks[index] & ~word.load()) != 0) word |= unitMasks[index];
  }
  std::atomic_ref(counters_->verdicts) += launches;
}

std::optional<double> Journal::Tally::meanSeconds() const {
  const auto timings = static_cast<double>(std::atomic_ref(counters_->timings).load());
  if (timings == 0) return std::nullopt;
  return static_cast<double>(std::atomic_ref(counters_->nanoseconds).load()) / 1e9 / timings;
}

void Journal::Tally::addTiming(uint64_t nanoseconds, uint64_t launches) {
  std::atomic_ref(counters_->nanoseconds) += nanoseconds * launches;
  std::atomic_ref(counters_->timings) += launches;
}

void Journal::Tally::countSample(uint64_t nanoseconds) {
  std::atomic_ref(counters_->comparedNanoseconds) += nanoseconds;
  ++std::atomic_ref(counters_->samples);
}

void Journal::Tally::countSkip() { ++std::atomic_ref(counters_->skips); }
void Journal::Tally::countUnexplained() { ++std::atomic_ref(counters_->unexplained); }

void Journal::Tally::addOverhead(uint64_t nanoseconds) {
  std::atomic_ref(counters_->overheadNanoseconds) += nanoseconds;
}

Journal::Journal(const RunLink* run) : run_(run) {
  if (run_) append(EntryKind::Process, encode(processToJson(currentProcess())));
}

void Journal::addSegment(size_t leastBytes) {
  SharedMemory segment = run_ ? run_->newJournalSegment() : SharedMemory();
  if (segment.bytes().size() < leastBytes) {
    if (run_) {
      const std::string process = formatted("process {} ({})", getpid(), currentProcess().program);
      run_->post(NoticeBoard::Kind::Gap,
                 {process, " got no room in the record, so its launches are missing from it"});
      if (!run_->isReachable())
        printMessage(process + " is checked, but in no record: 'twofold run' is out of reach");
    }
    run_ = nullptr;
    segment = SharedMemory::zeroed(kJournalSegmentBytes);
    if (!segment) throwSystemError("cannot extend the run record");
  }
  room_ = segments_.emplace_back(std::move(segment)).bytes();
}

std::byte* Journal::append(EntryKind kind, const std::string& json) {
  const size_t start =
      sizeof(EntryHeader) + (kind == EntryKind::Kernel ? sizeof(KernelCounters) : 0);
  const size_t size = (start + json.size()) / 8 * 8 + 8;
  if (size > room_.size()) addSegment(size);
  std::byte* place = room_.data();
  room_ = room_.subspan(size);
  auto* header = reinterpret_cast<EntryHeader*>(place);
  header->kind = kind;
  std::memcpy(place + start, json.c_str(), json.size() + 1);
  std::atomic_ref(header->size) = static_cast<uint32_t>(size);
  return place + sizeof *header;
}

void Journal::appendOnce(EntryKind kind, const std::string& json) {
  if (appended_.emplace(kind, json).second) append(kind, json);
}

Journal::Tally Journal::tally(const std::string& kernel, const std::string& scheme,
                              const DeviceInfo& device, const std::optional<Reason>& reason,
                              Route route, const std::string& library) {
  const std::string code = reason ? nameOf(reason->code) : "";
  const std::string text = reason ? reason->text : "";
  const char* routeName = route == Route::Rewritten ? "rewritten" : "unchanged";
  const std::scoped_lock lock(mutex_);
  Tally& tally =
      tallies_[{kernel, scheme, device.name, device.uuid, code, text, routeName, library}];
  if (tally.counters_) return tally;
  appendOnce(EntryKind::Device, encodeDevice(device));
  const std::string json = encode({{"name", kernel},
                                   {"scheme", scheme},
                                   {"device", device.name},
                                   {"device_uuid", device.uuid},
                                   {"reason_code", code},
                                   {"reason", text},
                                   {"route", routeName},
                                   {"library", library}});
  tally.counters_ = reinterpret_cast<KernelCounters*>(append(EntryKind::Kernel, json));
  return tally;
}

std::atomic<uint64_t>& Journal::lastLaunchNumber(const std::string& kernel) {
  const std::scoped_lock lock(mutex_);
  return launchNumbers_[kernel];
}

void Journal::restartNumbering() {
  const std::scoped_lock lock(mutex_);
  for (auto& [kernel, number] : launchNumbers_) number = 0;
}

void Journal::addFault(const FaultRecord& fault) {
  const std::scoped_lock lock(mutex_);
  ++faults_;
  append(EntryKind::Fault, encode(faultToJson(fault)));
}

void Journal::resolveFault(const FaultRecord& fault) {
  const std::scoped_lock lock(mutex_);
  append(EntryKind::Resolution, encode(faultToJson(fault)));
}

void Journal::addPlantedFault() {
  const std::scoped_lock lock(mutex_);
  append(EntryKind::Planted, "{}");
}

void Journal::addDevice(const DeviceInfo& device) {
  const std::scoped_lock lock(mutex_);
  appendOnce(EntryKind::Device, encodeDevice(device));
}

void Journal::addNote(const std::string& note) {
  const std::scoped_lock lock(mutex_);
  appendOnce(EntryKind::Note, encodeText(note));
}

void Journal::addGap(const std::string& gap) {
  const std::scoped_lock lock(mutex_);
  ++gaps_;
  appendOnce(EntryKind::Gap, encodeText(gap));
}

void Journal::addStop(const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  appendOnce(EntryKind::Stop, encodeText(cause));
}

bool Journal::isShared() const {
  const std::scoped_lock lock(mutex_);
  return run_ != nullptr;
}

RunRecord Journal::read() const {
  const std::scoped_lock lock(mutex_);
  JournalReader reader;
  for (const SharedMemory& segment : segments_) reader.merge(segment.bytes());
  return reader.record();
}

Journal::Totals Journal::totals() const {
  constexpr size_t kReasonCodeInKey = 4;
  const std::scoped_lock lock(mutex_);
  Totals totals{.gaps = gaps_, .faults = faults_};
  for (const auto& [key, tally] : tallies_) {
    if (!tally.counters_) continue;
    const uint64_t launches = std::atomic_ref(tally.counters_->launches);
    totals.launches += launches;
    totals.checked += std::atomic_ref(tally.counters_->verdicts);
    if (!key[kReasonCodeInKey].empty()) totals.unprotected += launches;
  }
  return totals;
}

DeviceRecord recordOf(const DeviceInfo& device) {
  return {device.name, device.uuid, device.pciAddress, device.driver};
}

std::vector<uint32_t> unitsInMask(std::span<const uint32_t> mask) {
  std::vector<uint32_t> units;
  for (uint32_t word = 0; word < mask.size(); ++word) {
    for (uint32_t bits = mask[word]; bits != 0; bits &= bits - 1)
      units.push_back(word * 32 + static_cast<uint32_t>(std::countr_zero(bits)));
  }
  return units;
}

}  // namespace twofold
