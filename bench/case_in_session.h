// A case behind the public library.
#pragma once

#include <twofold/session.h>

#include "bench/cases.h"
#include "bench/timing.h"

namespace twofold::bench {

/// Throws unless every launch was protected, and none raised an alarm.
inline void expectAllProtected(const RunRecord& record) {
  if (!record.faults.empty()) throw FaultDetected(record.faults.front().description);
  for (const KernelRecord& kernel : record.kernels) {
    if (!kernel.unprotectedReason) continue;
    throw Error(kernel.name + " is not protected by " + kernel.scheme + ": " +
                *kernel.unprotectedReason);
  }
}

class CaseInSession {
 public:
  CaseInSession(Session& session, Language language, const Case& benchmark, const Inputs& inputs)
      : session_(&session),
        kernel_(session.createKernel(kernelSource(language), benchmark.kernel)),
        range_(rangeOf(benchmark.grid(inputs.n))),
        output_(session.createBuffer(inputs.a.size() * sizeof(float))),
        arguments_{upload(inputs.a), upload(inputs.b), output_, inputs.n} {}

  void launch() const { session_->launch(kernel_, range_, arguments_); }

  std::vector<float> output() const {
    std::vector<float> values(output_.size() / sizeof(float));
    session_->read(output_, std::as_writable_bytes(std::span(values)));
    return values;
  }

  void expectAllProtected() const { bench::expectAllProtected(session_->record()); }

 private:
  static Range rangeOf(const Grid& grid) {
    const Extent local = grid.local.value_or(Extent{});
    return {{grid.global.begin(), grid.global.begin() + grid.dimensions},
            {local.begin(), local.begin() + grid.dimensions}};
  }

  Buffer upload(const std::vector<float>& data) const {
    const Buffer buffer = session_->createBuffer(data.size() * sizeof(float));
    session_->write(buffer, std::as_bytes(std::span(data)));
    return buffer;
  }

  Session* session_;
  Kernel kernel_;
  Range range_;
  Buffer output_;
  std::vector<Argument> arguments_;
};

struct ProtectedRun {
  ProtectedRun(const Options& options, const std::string& device, Language language,
               const Case& benchmark, const Inputs& inputs)
      : session(options, device), work(session, language, benchmark, inputs) {}

  Contender contender(const std::string& variant, size_t launches) {
    return {variant, [this, launches] {
              return millisecondsPerLaunch(
                  launches, [&] { work.launch(); }, [&] { session.finish(); });
            }};
  }

  Session session;
  CaseInSession work;
};

}  // namespace twofold::bench
