#include "ptx/accesses/doubt.h"

#include <algorithm>

namespace twofold::ptx {
namespace {

bool has(const Access& access, Term term) { return std::ranges::count(access.added, term) != 0; }

// Beside a wide index, a difference of two pointers leaves that index as the address.
bool mayCancel(const Access& access, Term term) {
  return access.index >= Index::Wide && std::ranges::count(access.mixed, term) != 0;
}

class Launch {
 public:
  Launch(std::span<const uint64_t> words, const std::function<WordKind(uint64_t)>& kindOf)
      : words_(words), kindOf_(kindOf) {}

  bool writesVariable(const Access& access) const {
    const auto isVariable = [&](uint64_t word) { return kindOf_(word) == WordKind::Variable; };
    return access.writes &&
           (anyIs(WordKind::Variable, access.added) ||
            (has(access, kSomeParameter) && std::ranges::any_of(words_, isVariable)));
  }

  bool isRooted(const Access& access) const {
    const auto isAddress = [&](Term term) {
      return term < words_.size() ? kindOf_(words_[term]) != WordKind::Number
                                  : term == kVariable || term == kOwnMemory;
    };
    const auto cancels = [&](Term term) {
      const bool mayBeAddress =
          isAddress(term) || (term == kSomeParameter && access.index == Index::MayBeAddress);
      return mayBeAddress && mayCancel(access, term);
    };
    return std::ranges::any_of(access.added, isAddress) &&
           std::ranges::none_of(access.mixed, cancels);
  }

  // Its pointer is null, or one of several. Nothing else in it must be able to make an address.
  bool needsNoRoot(const Access& access) const {
    const auto isSmall = [&](Term term) {
      constexpr uint64_t kLimit = uint64_t{1} << 32;
      return term == kSomeParameter || (term < words_.size() && words_[term] + kLimit < 2 * kLimit);
    };
    const auto isNull = [&](Term term) { return term < words_.size() && words_[term] == 0; };
    const auto isHarmless = [&](Term term) {
      return term >= words_.size() || isSmall(term) || kindOf_(words_[term]) == WordKind::Pointer;
    };
    const bool looksLikePointer =
        has(access, kSomeParameter) || std::ranges::any_of(access.optional, isNull);
    return !access.added.empty() &&
           access.index <= (looksLikePointer ? Index::Strided : Index::Narrow) &&
           std::ranges::all_of(access.added, isSmall) &&
           std::ranges::all_of(access.mixed, isHarmless);
  }

 private:
  bool anyIs(WordKind kind, const Terms& terms) const {
    return std::ranges::any_of(
        terms, [&](Term term) { return term < words_.size() && kindOf_(words_[term]) == kind; });
  }

  std::span<const uint64_t> words_;
  const std::function<WordKind(uint64_t)>& kindOf_;
};

}  // namespace

std::optional<Doubt> doubtAbout(const Accesses& accesses) {
  std::optional<Doubt> doubt;
  for (const Access& access : accesses) {
    if (access.writes && has(access, kVariable)) return Doubt::WritesVariable;
    if (access.added.empty() || mayCancel(access, kVariable) || mayCancel(access, kOwnMemory))
      doubt = Doubt::StrayAddress;
  }
  return doubt;
}

std::optional<Doubt> doubtAbout(const Accesses& accesses, std::span<const uint64_t> words,
                                const std::function<WordKind(uint64_t)>& kindOf) {
  const Launch launch(words, kindOf);
  for (const Access& access : accesses) {
    if (launch.writesVariable(access)) return Doubt::WritesVariable;
    if (!launch.isRooted(access) && !launch.needsNoRoot(access)) return Doubt::StrayAddress;
  }
  return doubtAbout(accesses);
}

bool hasWideIndex(const Accesses& accesses) {
  return std::ranges::any_of(accesses,
                             [](const Access& access) { return access.index >= Index::Wide; });
}

}  // namespace twofold::ptx
