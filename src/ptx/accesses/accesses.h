// Where a kernel's addresses of global memory come from. A second run on moved parameters stays off
// the program's memory if each address is one of those parameters plus an index. Reading the code
// shows that for all inputs, which no search of the data and no trial run can.
//
// It assumes that an index keeps an address within its allocation. What it cannot follow comes out
// as an access without terms.
#pragma once

#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

namespace twofold::ptx {

/// The number of a 64-bit word of the parameters, or one of those below.
using Term = uint16_t;
/// The address of one of the module's variables.
inline constexpr Term kVariable = 0xffff;
/// An address in what each run has for itself, such as its shared memory or its stack.
inline constexpr Term kOwnMemory = 0xfffe;
/// A word of the parameters that the kernel picks as it runs.
inline constexpr Term kSomeParameter = 0xfffd;

/// They are sorted.
using Terms = std::vector<Term>;

/// What an address has besides its terms.
enum class Index : uint8_t {
  /// Nothing from memory.
  Computed,
  /// A 32-bit word from memory times a small constant, which is too little for an address.
  Narrow,
  /// Such a word times a number that is not known.
  Strided,
  /// A multiple of a 64-bit word from memory, which could lead to any allocation.
  Wide,
  /// Such a word itself, a large multiple of a 32-bit one, or a large constant. The terms may then
  /// be a mere offset.
  MayBeAddress,
};

struct Access {
  auto operator<=>(const Access&) const = default;

  /// The address is their sum, plus the index.
  Terms added;
  /// Those of them that the kernel compares with null.
  Terms optional;
  /// They may have gone into the index.
  Terms mixed;
  Index index = Index::Computed;
  bool writes = false;
};

using Accesses = std::set<Access>;

/// For a kernel of which nothing is known.
inline Accesses unknownAccesses() { return {Access{}}; }

// These throw a UsageError if the code is damaged.
Accesses accessesOfMachineCode(std::string_view cubin, std::string_view kernel);
Accesses accessesOfPtx(std::string_view ptx, std::string_view kernel);

}  // namespace twofold::ptx
