// The statistics of a campaign.
#pragma once

#include <span>

#include <twofold/campaign.h>

namespace twofold {

inline constexpr std::array<Outcome, kOutcomes> kAllOutcomes{
    Outcome::NotActivated, Outcome::Masked, Outcome::Recovered,       Outcome::Detected,
    Outcome::Crash,        Outcome::Hang,   Outcome::SilentCorruption};
inline constexpr auto kActivatedOutcomes = std::span(kAllOutcomes).subspan<1>();

/// A share from 0 to 1, with its Wilson 95% interval.
struct Rate {
  double value = 0;
  double low = 0;
  double high = 1;
};

/// Nothing, if there were no trials.
std::optional<Rate> wilsonRate(uint64_t hits, uint64_t trials);

class OutcomeCounts {
 public:
  OutcomeCounts() = default;
  explicit OutcomeCounts(const std::vector<Trial>& trials);

  void add(const Trial& trial);
  /// Those of the silent corruptions that followed a recovery.
  uint64_t recoveredYetWrong() const { return recoveredYetWrong_; }
  uint64_t operator[](Outcome outcome) const { return counts_.at(static_cast<size_t>(outcome)); }
  uint64_t total() const;
  uint64_t activated() const { return total() - (*this)[Outcome::NotActivated]; }

  /// What an outcome's rate is over: a fault that never fired says nothing about the protection.
  uint64_t baseOf(Outcome outcome) const {
    return outcome == Outcome::NotActivated ? total() : activated();
  }
  std::optional<Rate> rateOf(Outcome outcome) const {
    return wilsonRate((*this)[outcome], baseOf(outcome));
  }
  /// The faults that were seen to corrupt a replica's results, or the program's.
  uint64_t corrupting() const { return alarms() + (*this)[Outcome::SilentCorruption]; }
  /// Those of them whose wrong results Twofold kept from the program.
  uint64_t alarms() const { return (*this)[Outcome::Recovered] + (*this)[Outcome::Detected]; }
  std::optional<Rate> detectedShare() const { return wilsonRate(alarms(), corrupting()); }

 private:
  std::array<uint64_t, kOutcomes> counts_{};
  uint64_t recoveredYetWrong_ = 0;
};

/// Nothing, if no fault was detected.
std::optional<double> longestTimeToVerdict(const std::vector<Trial>& trials);

struct OutcomeGroup {
  std::string name;
  OutcomeCounts counts;
};

/// By kernel, buffer, site or line, without the trials that have none. The groups with the most
/// silent corruptions come first, then the largest.
std::vector<OutcomeGroup> outcomesBy(const std::vector<Trial>& trials, std::string Trial::* key);

}  // namespace twofold
