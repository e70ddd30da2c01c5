// The unprotected kernel of a case, checked against its reference: the baseline of a suite.
#pragma once

#include "bench/bare_run.h"
#include "bench/timing.h"

namespace twofold::bench {

struct Original {
  Original(Device& device, const Case& benchmark, const Inputs& inputs, bool quick)
      : bare(device, inputs, 1),
        grid(benchmark.grid(inputs.n)),
        kernel(device.build(kernelSource(device.info().language), {})->kernel(benchmark.kernel)) {
    launch(*kernel);
    output = bare.output();
    benchmark.verify(inputs, output, "original");
    if (!quick) launches = launchesPerSample(contender("", kernel).measure());
  }

  void launch(DeviceKernel& code) const { bare.queue().launch(code, bare.arguments(), grid); }

  Contender contender(const std::string& variant, const std::shared_ptr<DeviceKernel>& code) const {
    return {variant, [this, code] {
              return millisecondsPerLaunch(
                  launches, [&] { launch(*code); }, [&] { bare.queue().finish(); });
            }};
  }

  BareRun bare;
  Grid grid;
  std::shared_ptr<DeviceKernel> kernel;
  /// After one launch.
  std::vector<float> output;
  /// In one sample.
  size_t launches = 1;
};

}  // namespace twofold::bench
