// Hands an open file to another process over a Unix socket. Neither function allocates.
#pragma once

#include <span>

#include "support/files.h"

namespace twofold {

/// Does not wait. A failure shows at the other end. `text` must not be empty.
void sendDescriptor(const FileDescriptor& connection, std::span<char> text, int descriptor);
/// Empty if none came.
FileDescriptor receiveDescriptor(const FileDescriptor& connection, std::span<char> text);

}  // namespace twofold
