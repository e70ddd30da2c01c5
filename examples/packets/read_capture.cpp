#include "packets/read_capture.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <memory>

#include <pcap/pcap.h>
#include <twofold/error.h>

#include "packets/read_frame.h"
#include "support/text.h"

namespace twofold::packets {
namespace {

struct LeftOut {
  uint64_t first = 0;
  uint64_t count = 0;
};

Link linkOf(pcap_t* file, const std::string& path) {
  switch (const int type = pcap_datalink(file)) {
    case DLT_EN10MB: return Link::Ethernet;
    case DLT_RAW:
    case DLT_IPV4: return Link::RawIp;
    case DLT_NULL:
    case DLT_LOOP: return Link::Loopback;
    case DLT_LINUX_SLL: return Link::LinuxCooked;
    case DLT_LINUX_SLL2: return Link::LinuxCooked2;
    default:
      throw UsageError(
          formatted("{}: its link type is {}, not Ethernet, raw IP, loopback or Linux cooked", path,
                    pcap_datalink_val_to_description_or_dlt(type)));
  }
}

double secondsBetween(const timeval& first, const timeval& second) {
  // At this precision tv_usec holds nanoseconds.
  return static_cast<double>(second.tv_sec) - static_cast<double>(first.tv_sec) +
         static_cast<double>(second.tv_usec - first.tv_usec) / 1e9;
}

}  // namespace

Capture readCapture(const std::string& path) {
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> file(
      pcap_open_offline_with_tstamp_precision(path.c_str(), PCAP_TSTAMP_PRECISION_NANO,
                                              error.data()),
      pcap_close);
  if (!file) throw UsageError(formatted("cannot read {} as a capture: {}", path, error.data()));
  const Link link = linkOf(file.get(), path);
  Capture capture;
  std::map<std::string_view, LeftOut> leftOut;
  timeval start{};
  for (uint64_t frame = 1;; ++frame) {
    pcap_pkthdr* header = nullptr;
    const u_char* bytes = nullptr;
    const int status = pcap_next_ex(file.get(), &header, &bytes);
    if (status == PCAP_ERROR_BREAK) break;
    if (status != 1)
      throw UsageError(formatted("{}: frame {}: {}", path, frame, pcap_geterr(file.get())));
    const auto parsed = parseFrame(link, {bytes, header->caplen});
    if (const auto* why = std::get_if<std::string_view>(&parsed)) {
      ++leftOut.try_emplace(*why, LeftOut{frame}).first->second.count;
      continue;
    }
    if (capture.packets.size() == kMostPackets)
      throw UsageError(
          formatted("{}: frame {}: there are more than {} packets", path, frame, kMostPackets));
    if (capture.packets.empty()) start = header->ts;
    capture.seconds.push_back(
        capture.packets.empty()
            ? 0
            : std::max(capture.seconds.back(), secondsBetween(start, header->ts)));
    capture.packets.push_back(std::get<Packet>(parsed));
    capture.frames.push_back(frame);
  }
  for (const auto& [why, frames] : leftOut) {
    capture.notes.push_back(formatted("{}: left out {}, first frame {}: {}", path,
                                      counted(frames.count, "frame", "frames"), frames.first, why));
  }
  if (capture.packets.empty()) {
    capture.notes.insert(capture.notes.begin(), path + " holds no IPv4 packets");
    throw UsageError(join(capture.notes, "; "));
  }
  return capture;
}

}  // namespace twofold::packets
