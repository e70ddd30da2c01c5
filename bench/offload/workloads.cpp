#include "bench/offload/workloads.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include <twofold/offload/parallel_for.h>

#include "bench/offload/shapes.h"

namespace twofold::bench {
namespace {

using offload::groupMemory;
using offload::Queue;
using offload::Range;

int byScale(Scale scale, std::array<int, 3> sizes) { return sizes.at(static_cast<size_t>(scale)); }

CudaLauncher::Size groupsFor(int items) { return {(items + kGroup - 1) / kGroup, 1}; }

/// A plain loop for each part that tbb::parallel_for cuts.
template <class Body>
void inParallel(int count, const Body& body) {
  offload::detail::spreadOverThreads(count, [&](uint64_t first, uint64_t end) {
    const Body own = body;
    for (int index = static_cast<int>(first); index < static_cast<int>(end); ++index) own(index);
  });
}

template <class T>
T* addRandom(Storage& storage, int count, T low, T high, unsigned seed) {
  const std::span<T> array = storage.add<T>(count);
  std::minstd_rand random(seed);
  const double step = static_cast<double>(high - low) / std::minstd_rand::max();
  for (T& value : array) value = low + static_cast<T>(step * static_cast<double>(random()));
  return array.data();
}

class Stream : public Workload {
 public:
  Stream(Storage& storage, Scale scale)
      : count_(byScale(scale, {1000, 1 << 23, 1 << 25})),
        a_(addRandom(storage, count_, 1.0, 2.0, 1)),
        b_(storage.add<double>(count_).data()),
        c_(storage.add<double>(count_).data()) {}

  void offload(Queue& queue) override {
    forEachKernel([&](const auto& kernel) { parallel_for(queue, count_, kernel, "stream"); });
  }
  void inLoops() override {
    forEachKernel([&](const auto& kernel) { inParallel(count_, kernel); });
  }
  void inCuda(CudaLauncher& cuda) override {
    cuda.launch(CudaKernel::StreamCopy, groupsFor(count_), {kGroup, 1}, a_, c_, count_);
    cuda.launch(CudaKernel::StreamScale, groupsFor(count_), {kGroup, 1}, c_, b_, count_);
    cuda.launch(CudaKernel::StreamAdd, groupsFor(count_), {kGroup, 1}, a_, b_, c_, count_);
    cuda.launch(CudaKernel::StreamTriad, groupsFor(count_), {kGroup, 1}, b_, c_, a_, count_);
  }
  std::vector<double> results() const override { return {a_, a_ + count_}; }

 private:
  void forEachKernel(const auto& run) {
    run([a = a_, c = c_](int i) { c[i] = a[i]; });
    run([b = b_, c = c_](int i) { b[i] = kStreamScalar * c[i]; });
    run([a = a_, b = b_, c = c_](int i) { c[i] = a[i] + b[i]; });
    run([a = a_, b = b_, c = c_](int i) { a[i] = b[i] + kStreamScalar * c[i]; });
  }

  int count_;
  double *a_, *b_, *c_;
};

class BitonicSort : public Workload {
 public:
  BitonicSort(Storage& storage, Scale scale)
      : count_(byScale(scale, {2 * kSortTile, 1 << 18, 1 << 23})),
        keys_(addRandom(storage, count_, 0U, UINT32_MAX, 2)) {}

  void offload(Queue& queue) override {
    forEachPass(
        [&](int firstSize, int lastSize) {
          const auto kernel = [=, keys = keys_](auto item) {
            auto& tile = groupMemory<unsigned[kSortTile]>(item);
            const int start = item.group().x * kSortTile;
            const int local = item.local().x;
            tile[local] = keys[start + local];
            tile[local + kSortTile / 2] = keys[start + local + kSortTile / 2];
            for (int size = firstSize; size <= lastSize; size *= 2) {
              for (int stride = std::min(size, kSortTile) / 2; stride > 0; stride /= 2) {
                item.barrier();
                orderPair(tile, local, stride, start, size);
              }
            }
            item.barrier();
            keys[start + local] = tile[local];
            keys[start + local + kSortTile / 2] = tile[local + kSortTile / 2];
          };
          parallel_for(queue, Range(count_ / 2).inGroupsOf(kSortTile / 2), kernel, "sortTiles");
        },
        [&](int size, int stride) {
          parallel_for(
              queue, count_ / 2,
              [=, keys = keys_](int pair) { orderPair(keys, pair, stride, 0, size); }, "sortStep");
        });
  }

  void inLoops() override {
    forEachPass(
        [&](int firstSize, int lastSize) {
          inParallel(count_ / kSortTile, [=, keys = keys_](int tile) {
            const int start = tile * kSortTile;
            for (int size = firstSize; size <= lastSize; size *= 2) {
              for (int stride = std::min(size, kSortTile) / 2; stride > 0; stride /= 2) {
                for (int pair = 0; pair < kSortTile / 2; ++pair)
                  orderPair(keys + start, pair, stride, start, size);
              }
            }
          });
        },
        [&](int size, int stride) {
          inParallel(count_ / 2,
                     [=, keys = keys_](int pair) { orderPair(keys, pair, stride, 0, size); });
        });
  }

  void inCuda(CudaLauncher& cuda) override {
    forEachPass(
        [&](int firstSize, int lastSize) {
          cuda.launch(CudaKernel::SortTiles, {count_ / kSortTile, 1}, {kSortTile / 2, 1}, keys_,
                      firstSize, lastSize);
        },
        [&](int size, int stride) {
          cuda.launch(CudaKernel::SortStep, groupsFor(count_ / 2), {kGroup, 1}, keys_, size,
                      stride);
        });
  }

  std::vector<double> results() const override {
    if (!std::is_sorted(keys_, keys_ + count_)) throw Error("the keys are not sorted");
    return {keys_, keys_ + count_};
  }

 private:
  /// `keys` are those from `start` on.
  static void orderPair(unsigned* keys, int pair, int stride, int start, int size) {
    const int lower = 2 * pair - (pair & (stride - 1));
    const unsigned low = std::min(keys[lower], keys[lower + stride]);
    const unsigned high = std::max(keys[lower], keys[lower + stride]);
    const bool ascending = ((start + lower) & size) == 0;
    keys[lower] = ascending ? low : high;
    keys[lower + stride] = ascending ? high : low;
  }

  void forEachPass(const auto& inTiles, const auto& acrossTiles) const {
    inTiles(2, kSortTile);
    for (int size = 2 * kSortTile; size <= count_; size *= 2) {
      for (int stride = size / 2; stride >= kSortTile; stride /= 2) acrossTiles(size, stride);
      inTiles(size, size);
    }
  }

  int count_;
  unsigned* keys_;
};

class BlackScholes : public Workload {
 public:
  BlackScholes(Storage& storage, Scale scale)
      : count_(byScale(scale, {1000, 1 << 20, 1 << 24})),
        options_{addRandom(storage, count_, 5.0F, 30.0F, 3),
                 addRandom(storage, count_, 1.0F, 100.0F, 40000),
                 addRandom(storage, count_, 0.25F, 10.0F, 777), storage.add<float>(count_).data(),
                 storage.add<float>(count_).data()} {}

  void offload(Queue& queue) override { parallel_for(queue, count_, options_, "blackScholes"); }
  void inLoops() override { inParallel(count_, options_); }
  void inCuda(CudaLauncher& cuda) override {
    const auto [spots, strikes, years, calls, puts] = options_;
    cuda.launch(CudaKernel::BlackScholes, groupsFor(count_), {kGroup, 1}, spots, strikes, years,
                calls, puts, count_);
  }
  std::vector<double> results() const override {
    std::vector<double> prices(options_.calls, options_.calls + count_);
    prices.insert(prices.end(), options_.puts, options_.puts + count_);
    return prices;
  }

 private:
  struct Options {
    static float normalBelow(float x) {
      return 0.5F * std::erfc(x * (-1 / std::numbers::sqrt2_v<float>));
    }

    void operator()(int i) const {
      const float spot = spots[i];
      const float strike = strikes[i];
      const float time = years[i];
      const float spread = kVolatility * std::sqrt(time);
      const float d =
          (std::log(spot / strike) + (kRate + 0.5F * kVolatility * kVolatility) * time) / spread;
      const float discounted = strike * std::exp(-kRate * time);
      const float call = spot * normalBelow(d) - discounted * normalBelow(d - spread);
      calls[i] = call;
      puts[i] = call - spot + discounted;
    }

    const float *spots, *strikes, *years;
    float *calls, *puts;
  };

  int count_;
  Options options_;
};

class Dct : public Workload {
 public:
  Dct(Storage& storage, Scale scale)
      : width_(scale == Scale::Quick ? 64 : 3840),
        height_(scale == Scale::Quick ? 16 : 2160),
        in_(addRandom(storage, width_ * height_, 0.0F, 1.0F, 6)),
        basis_(storage.add<float>(size_t{kDctSize} * kDctSize).data()),
        out_(storage.add<float>(int64_t{width_} * height_).data()) {
    for (int wave = 0; wave < kDctSize; ++wave) {
      for (int k = 0; k < kDctSize; ++k) {
        basis_[wave * kDctSize + k] =
            static_cast<float>(std::sqrt((wave == 0 ? 1.0 : 2.0) / kDctSize) *
                               std::cos(std::numbers::pi * (k + 0.5) * wave / kDctSize));
      }
    }
  }

  void offload(Queue& queue) override {
    const auto kernel = [in = in_, basis = basis_, out = out_](auto item) {
      auto& cosines = groupMemory<float[kDctSize][kDctSize + 1]>(item);
      auto& pixels = groupMemory<float[kDctSize][kDctWidth]>(item);
      auto& columns = groupMemory<float[kDctSize][kDctWidth]>(item);
      const auto [x, y, z] = item.local();
      const int at = item.y() * item.range().x + item.x();
      if (x < kDctSize) cosines[y][x] = basis[y * kDctSize + x];
      pixels[y][x] = in[at];
      item.barrier();
      float sum = 0;
      for (int k = 0; k < kDctSize; ++k) sum += cosines[y][k] * pixels[k][x];
      columns[y][x] = sum;
      item.barrier();
      sum = 0;
      for (int k = 0; k < kDctSize; ++k)
        sum += cosines[x % kDctSize][k] * columns[y][x / kDctSize * kDctSize + k];
      out[at] = sum;
    };
    parallel_for(queue, Range(width_, height_).inGroupsOf(kDctWidth, kDctSize), kernel, "dct");
  }

  void inLoops() override {
    const int across = width_ / kDctSize;
    inParallel(across * (height_ / kDctSize), [=, this](int block) {
      const int start = (block / across * width_ + block % across) * kDctSize;
      float columns[kDctSize][kDctSize] = {};
      for (int y = 0; y < kDctSize; ++y) {
        for (int k = 0; k < kDctSize; ++k) {
          for (int x = 0; x < kDctSize; ++x)
            columns[y][x] += basis_[y * kDctSize + k] * in_[start + k * width_ + x];
        }
      }
      for (int y = 0; y < kDctSize; ++y) {
        for (int x = 0; x < kDctSize; ++x) {
          float sum = 0;
          for (int k = 0; k < kDctSize; ++k) sum += basis_[x * kDctSize + k] * columns[y][k];
          out_[start + y * width_ + x] = sum;
        }
      }
    });
  }

  void inCuda(CudaLauncher& cuda) override {
    cuda.launch(CudaKernel::Dct, {width_ / kDctWidth, height_ / kDctSize}, {kDctWidth, kDctSize},
                in_, basis_, out_, width_);
  }
  std::vector<double> results() const override { return {out_, out_ + int64_t{width_} * height_}; }

 private:
  int width_, height_;
  float *in_, *basis_, *out_;
};

class TreeSearch : public Workload {
 public:
  TreeSearch(Storage& storage, Scale scale) : count_(byScale(scale, {1000, 1 << 20, 1 << 20})) {
    const std::span<TreeNode> nodes = storage.add<TreeNode>(scale == Scale::Quick ? 256 : 1 << 16);
    const int limit = 4 * static_cast<int>(nodes.size());
    std::minstd_rand random(7);  // NOLINT(bugprone-random-generator-seed)
    for (int value = 0; TreeNode& node : nodes) {
      node = {{}, static_cast<int>(random() % limit), value++};
      const TreeNode** link = &search_.root;
      while (*link) link = &const_cast<TreeNode*>(*link)->children[node.key > (*link)->key];
      *link = &node;
    }
    search_.keys = addRandom(storage, count_, 0, limit, 8);
    search_.values = storage.add<int>(count_).data();
  }

  void offload(Queue& queue) override { parallel_for(queue, count_, search_, "treeSearch"); }
  void inLoops() override { inParallel(count_, search_); }
  void inCuda(CudaLauncher& cuda) override {
    cuda.launch(CudaKernel::TreeSearch, groupsFor(count_), {kGroup, 1}, search_.root, search_.keys,
                search_.values, count_);
  }
  std::vector<double> results() const override { return {search_.values, search_.values + count_}; }

 private:
  struct Search {
    void operator()(int i) const {
      const int key = keys[i];
      const TreeNode* node = root;
      while (node && node->key != key) node = node->children[key > node->key];
      values[i] = node ? node->value : -1;
    }

    const TreeNode* root;
    const int* keys;
    int* values;
  };

  int count_;
  Search search_{};
};

template <class Kind>
std::unique_ptr<Workload> create(Storage& storage, Scale scale) {
  return std::make_unique<Kind>(storage, scale);
}

}  // namespace

std::span<const WorkloadKind> workloadKinds() {
  static constexpr std::array kKinds{WorkloadKind{"stream", create<Stream>, 1e-14},
                                     WorkloadKind{"bitonic", create<BitonicSort>, 0},
                                     WorkloadKind{"black-scholes", create<BlackScholes>, 1e-4},
                                     WorkloadKind{"dct", create<Dct>, 1e-5},
                                     WorkloadKind{"tree", create<TreeSearch>, 0}};
  return kKinds;
}

offload::Future launchEmptyKernel(Queue& queue) {
  return parallel_for(queue, kGroup, [](int /*item*/) {}, "empty");
}

}  // namespace twofold::bench
