// Finds the 5-tuple in a captured frame.
#pragma once

#include <string_view>
#include <variant>

#include "packets/rules.h"

namespace twofold::packets {

enum class Link : uint8_t { Ethernet, RawIp, Loopback, LinuxCooked, LinuxCooked2 };

/// The packet, or why the frame has none. Ports are 0 where the protocol or the fragment has none.
std::variant<Packet, std::string_view> parseFrame(Link link, std::span<const uint8_t> frame);

}  // namespace twofold::packets
