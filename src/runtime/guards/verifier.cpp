#include "runtime/guards/verifier.h"

#include <utility>

namespace twofold {

Verifier::~Verifier() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Verifier::add(size_t tag, Verification verification) {
  if (verification) unstarted_.emplace_back(tag, std::move(verification));
}

void Verifier::addBrief(size_t tag, Verification verification) {
  if (verification) brief_.emplace_back(tag, std::move(verification));
}

std::optional<Verifier::Hit> Verifier::advance() {
  std::optional<Hit> hit = awaitBatch();
  if (const Batch brief = std::exchange(brief_, {}); !hit) hit = firstHit(brief);
  if (unstarted_.empty()) return hit;
  if (!thread_.joinable()) thread_ = std::thread(&Verifier::serve, this);
  {
    const std::scoped_lock lock(mutex_);
    batch_.swap(unstarted_);
  }
  changed_.notify_all();
  return hit;
}

std::optional<Verifier::Hit> Verifier::finish() {
  const Batch rest = std::exchange(unstarted_, {});
  const std::optional<Hit> hit = advance();
  return hit ? hit : firstHit(rest);
}

std::optional<Verifier::Hit> Verifier::firstHit(const Batch& batch) {
  for (const auto& [tag, verification] : batch) {
    if (std::optional<Damage> damage = verification()) return Hit{tag, std::move(*damage)};
  }
  return std::nullopt;
}

std::optional<Verifier::Hit> Verifier::awaitBatch() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return batch_.empty(); });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  return std::exchange(hit_, std::nullopt);
}

void Verifier::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || !batch_.empty(); });
    if (stopping_) return;
    // The lock is kept: whoever else wants it would wait for this batch anyway.
    try {
      hit_ = firstHit(batch_);
    } catch (...) {
      error_ = std::current_exception();
    }
    batch_.clear();
    changed_.notify_all();
  }
}

}  // namespace twofold
