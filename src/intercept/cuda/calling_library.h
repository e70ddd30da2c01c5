// Which of the program's libraries is calling.
#pragma once

#include <string_view>

namespace twofold::cuda {

/// The name, without folders, of the file whose code has called the hook. Each of NVIDIA's
/// libraries holds its own copy of the CUDA runtime, so for them that is the library itself.
std::string_view callingFile();
/// The same, past a shared CUDA runtime.
std::string_view callingLibrary();

/// One of NVIDIA's, whose code Twofold does not read.
bool isClosedLibrary(std::string_view file);
bool isNccl(std::string_view file);

}  // namespace twofold::cuda
