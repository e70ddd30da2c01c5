// Looks keys up in an unmodified std::unordered_map: on the GPU if there is one, under protection,
// and with a planted bit flip to recover from.
#include <cstdio>
#include <unordered_map>

#include <twofold/offload.h>

using namespace twofold::offload;

using Stock = std::unordered_map<int, float, std::hash<int>, std::equal_to<>,
                                 CoarseAllocator<std::pair<const int, float>>>;

// An ordinary function, which the host calls too.
float priceOf(const Stock& stock, int article) {
  const auto found = stock.find(article);
  return found == stock.end() ? -1 : found->second;
}

int main() try {
  Queue queue(
      Agent::preferred(),
      {.scheme = twofold::Scheme::Diverse, .fault = "kernel=lookup,bit=22", .checkpoint = true});
  CoarseMemory memory(queue.agent());
  const auto stock = makeCoarse<Stock>(memory, memory);
  for (int article = 0; article < 3000; article += 3) (*stock)[article] = 0.25F * float(article);
  CoarseVector<float> prices(4000, memory);

  queue.handToDevice(memory);
  parallel_for(
      queue, prices.size(),
      [stock = stock.get(), out = prices.data()](int article) {
        out[article] = priceOf(*stock, article);
      },
      "lookup");
  queue.handToHost(memory);

  int wrong = 0;
  for (int article = 0; article < std::ssize(prices); ++article)
    wrong += prices[article] != priceOf(*stock, article) ? 1 : 0;
  std::printf("%zu lookups on %s, %d wrong\n", prices.size(), queue.agent().name().c_str(), wrong);
  const twofold::RunRecord record = queue.record();
  for (const twofold::KernelRecord& kernel : record.kernels) {
    if (kernel.unprotectedReason)
      std::printf("unprotected: %s\n", kernel.unprotectedReason->c_str());
  }
  for (const twofold::FaultRecord& fault : record.faults)
    std::printf("%s; %s\n", fault.description.c_str(), fault.resolution.c_str());
  return wrong == 0 && record.faults.size() == record.plantedFaults ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
