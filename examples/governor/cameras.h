// The image pipeline: it scales each camera's frame to the working resolution, and sharpens it.
#pragma once

#include <vector>

#include <twofold/governor.h>
#include <twofold/image/view.h>

namespace governed {

class Cameras {
 public:
  explicit Cameras(twofold::governor::Resolution sensor);

  /// The governor's knob.
  void setResolution(twofold::governor::Resolution resolution);
  twofold::governor::Resolution resolution() const { return resolution_; }

  /// One frame of so many cameras. It waits for them.
  void process(int cameras);
  /// Throws unless the last result shows the scene, at the present resolution.
  void check() const;

  twofold::offload::Agent agent() const { return context_.queue().agent(); }

 private:
  using Picture = twofold::image::Image<twofold::image::RGB>;

  twofold::image::Context context_;
  twofold::governor::Resolution resolution_;
  std::vector<Picture> footage_;
  Picture scaled_;
  Picture result_;
};

}  // namespace governed
