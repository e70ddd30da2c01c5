// The same bytes as a file of rules, and as a frame of each link type.
#include <cstdlib>

#include <twofold/error.h>

#include "packets/read_frame.h"
#include "packets/read_rules.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace twofold::packets;
  for (const Link link :
       {Link::Ethernet, Link::RawIp, Link::Loopback, Link::LinuxCooked, Link::LinuxCooked2})
    parseFrame(link, {data, size});
  try {
    for (const Rule& rule :
         parseRules({reinterpret_cast<const char*>(data), size}, "input").rules) {
      if (!rule.sourcePorts.accepts(rule.sourcePorts.low) ||
          !rule.destinationPorts.accepts(rule.destinationPorts.low) || rule.protocol.mask > 255)
        std::abort();
    }
  } catch (const twofold::UsageError& error) {
    if (!std::string_view(error.what()).starts_with("input")) std::abort();
  }
  return 0;
}
