// What is said of a fleet, on the terminal and on the page.
#pragma once

#include "report/fleet.h"

namespace twofold {

/// Such as "bad unit 17".
std::string describeHealth(const DeviceHistory& device);
/// Such as "0-3", or "-".
std::string describeRanks(const DeviceHistory& device);
/// Such as "1 of 512 devices has a bad unit".
std::string describeWorst(const Fleet& fleet);
/// A clause each for the devices by their health, and for the records by their kind.
std::vector<std::string> describeContents(const Fleet& fleet);

/// The worst devices and the counts. It has every device with a fault, however many there are.
std::string summarise(const Fleet& fleet);

}  // namespace twofold
