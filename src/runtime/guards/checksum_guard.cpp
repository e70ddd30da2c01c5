#include "runtime/guards/checksum_guard.h"

#include <algorithm>

namespace twofold {

ChecksumGuard::ChecksumGuard(const GuardKernels& kernels, Queue& queue, size_t size,
                             bool verifiesOnDevice)
    : kernels_(&kernels),
      size_(size),
      baselines_(blocksCovering({0, size}).count),
      sums_(kernels.device().allocate(baselineBytes(), {})) {
  // Fresh memory may hold the sums of an earlier guard, with the same salts.
  queue.zero(*sums_, 0, baselineBytes());
  if (verifiesOnDevice) {
    deviceBaselines_ = kernels.device().allocate(baselineBytes(), {});
    queue.zero(*deviceBaselines_, 0, baselineBytes());
    tally_.emplace(kernels.device(), queue);
  }
  queue.finish();
}

ByteRange ChecksumGuard::bytesOf(size_t block) const {
  const size_t offset = block * kChecksumBlockBytes;
  return {offset, std::min(kChecksumBlockBytes, size_ - offset)};
}

void ChecksumGuard::rebase(Queue& queue, Memory& data, size_t offset,
                           std::span<const std::byte> bytes) {
  const BlockRange blocks = blocksCovering({offset, bytes.size()});
  for (size_t block = blocks.first; block < blocks.first + blocks.count; ++block) {
    const ByteRange whole = bytesOf(block);
    const size_t begin = std::max(offset, whole.offset);
    const auto part =
        bytes.subspan(begin - offset, std::min(offset + bytes.size(), whole.end()) - begin);
    if (part.size() == whole.size) {
      baselines_[block] = checksumOf(part);
      continue;
    }
    // By the difference, so that damage to the rest of the block still shows.
    std::vector<std::byte> contents =
        traffic_.read<std::byte>(queue, data, whole.offset, whole.size);
    const uint64_t before = checksumOf(contents);
    std::ranges::copy(part, std::span(contents).subspan(begin - whole.offset).begin());
    // Unless this write undoes the damage.
    if (const uint64_t after = checksumOf(contents); after != baselines_[block])
      baselines_[block] += after - before;
  }
  uploadBaselines(queue, blocks);
}

void ChecksumGuard::uploadBaselines(Queue& queue, BlockRange blocks) {
  if (!deviceBaselines_ || blocks.count == 0) return;
  traffic_.write(queue, *deviceBaselines_, blocks.first * sizeof(uint64_t),
                 std::as_bytes(std::span(baselines_).subspan(blocks.first, blocks.count)));
}

void ChecksumGuard::sum(Queue& queue, const DeviceArgument& data, BlockRange blocks) {
  salt_ += 0x9E3779B97F4A7C15;
  kernels_->sumBlocks(queue, data, size_, blocks, salt_, sums_);
}

void ChecksumGuard::start(Queue& queue, const DeviceArgument& data, BlockRange blocks) {
  if (blocks.count == 0) return;
  sum(queue, data, blocks);
  if (tally_) {
    kernels_->compareSums(queue, sums_, deviceBaselines_, blocks, salt_,
                          tally_->expect(blocks.count));
  }
  started_ = blocks;
}

Verification ChecksumGuard::collect(Queue& queue) {
  const BlockRange blocks = std::exchange(started_, {});
  if (blocks.count == 0) return {};
  const auto failure = tally_ ? traffic_.read(queue, *tally_) : std::nullopt;
  if (tally_ && !failure) return {};
  std::vector<uint64_t> sums = traffic_.read<uint64_t>(queue, *sums_, blocks.first, blocks.count);
  if (!failure) {
    return [this, blocks, sums = std::move(sums), salt = salt_] {
      return compare(blocks.first, sums, salt);
    };
  }
  // The baselines on the device are as open to faults as the data.
  uploadBaselines(queue, blocks);
  return [damage = compare(blocks.first, sums, salt_)
                       .value_or(Damage{{0, size_}, "its check on the device went wrong"})] {
    return damage;
  };
}

std::optional<Damage> ChecksumGuard::compare(size_t first, std::span<const uint64_t> sums,
                                             uint64_t salt) const {
  for (size_t index = 0; index < sums.size(); ++index) {
    const uint64_t baseline = baselines_[first + index];
    if (sums[index] - salt == baseline) continue;
    ByteRange bytes = bytesOf(first + index);
    if (const ByteRange part = locateDamage(baseline, sums[index] - salt); part.offset < bytes.size)
      bytes = {bytes.offset + part.offset, std::min(part.size, bytes.size - part.offset)};
    return Damage{bytes, "its checksum differs from the baseline"};
  }
  return std::nullopt;
}

}  // namespace twofold
