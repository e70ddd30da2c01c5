// What a ray adds to its pixel, and which rays follow from it.
#pragma once

#include <numbers>

#include <twofold/rays/intersections.h>
#include <twofold/rays/renderer.h>

#include "vision/rays/surfaces.h"

namespace twofold::rays {

template <class Words>
Words scrambled(Words bits) {
  bits = (bits ^ bits >> 16) * 0x7feb352dU;
  bits = (bits ^ bits >> 15) * 0x846ca68bU;
  return bits ^ bits >> 16;
}

/// Its numbers depend only on what they are for, so every mapping draws the same.
template <int Width>
class Dice {
 public:
  Dice(Uints<Width> pixel, uint32_t sample, uint32_t step)
      : state_(scrambled(scrambled(pixel) + scrambled(scrambled(sample + 1) + step))) {}

  /// From 0 to below 1.
  Floats<Width> roll() { return toFloats(scrambled(state_ += 0x9e3779b9U) >> 8) * 0x1p-24F; }

 private:
  Uints<Width> state_;
};

template <int Width = 1>
struct alignas(16) alignas(Floats<Width>) Path {
  Vec3<Width> weight;
  Uints<Width> pixel;
};

template <int Width = 1>
struct Deposit {
  Vec3<Width> sure;
  /// Added if the shadow ray hits nothing.
  Vec3<Width> ifClear;
};

inline constexpr Ray<> kNoRay{.to = -1};

struct Shaded {
  Deposit<> deposit{};
  Ray<> shadow = kNoRay;
  Ray<> next = kNoRay;
  Vec3<> nextWeight{};
};

class Shader {
 public:
  Shader(const Surfaces& scene, const Shot& shot, const Batch& batch)
      : scene_(scene),
        view_(shot.view),
        occlusionRange_(shot.occlusionRange),
        sample_(batch.pass),
        bounce_(batch.bounce) {}

  Shaded shade(const Ray<>& ray, const Hit<>& hit, const Path<>& path, uint32_t visits) const {
    const auto showing = [&](const Vec3<>& value) { return Shaded{{path.weight * value, {}}}; };
    const auto grey = [&](float value) { return showing({value, value, value}); };
    const bool misses = hit.triangle == kNoTriangle;
    if (view_ == View::Depth) return grey(hit.t);
    if (view_ == View::Silhouette) return grey(misses ? 0 : 1);
    if (view_ == View::Heat) return grey(toFloats(visits));
    // Later rays get the lights' share through their shadow rays.
    for (uint32_t light = 0; view_ == View::Path && bounce_ == 0 && light < scene_.lightCount;
         ++light) {
      const auto& [ball, intensity] = scene_.lights[light];
      if (ball.radius > 0 && intersect(ray, ball) < hit.t)
        return showing(intensity * (std::numbers::inv_pi_v<float> / (ball.radius * ball.radius)));
    }
    if (misses && view_ == View::Path) return showing(scene_.sky);
    if (misses && view_ == View::Points) return grey(std::numeric_limits<float>::quiet_NaN());
    if (misses) return grey(view_ == View::Occlusion ? 1 : 0);

    const SurfacePoint point = scene_.at(hit, ray.direction);
    if (view_ == View::Points) return showing(point.position);
    if (view_ == View::Normals) return showing((point.normal + Vec3<>{1, 1, 1}) * 0.5F);
    Dice<1> dice(path.pixel, sample_, bounce_ + 1);
    const Ray<> scattered{.origin = point.departure, .direction = scatter(point, dice)};
    if (view_ == View::Occlusion)
      return {{{}, path.weight}, {scattered.origin, 0, scattered.direction, occlusionRange_}};

    Shaded shaded = showing(point.emission);
    shaded.nextWeight = path.weight * point.colour;
    if (largestMagnitude(shaded.nextWeight) == 0) return shaded;
    shaded.next = scattered;
    if (scene_.lightCount != 0) sampleLight(point, dice, shaded);
    return shaded;
  }

 private:
  static Vec3<> onSphere(Dice<1>& dice) {
    const float z = 2 * dice.roll() - 1;
    const float radius = sqrt(1 - z * z);
    const auto [cosine, sine] = onCircle(dice.roll());
    return {radius * cosine, radius * sine, z};
  }

  /// By the cosine. A smoothed normal may point a ray into the face, which then reflects it.
  static Vec3<> scatter(const SurfacePoint& point, Dice<1>& dice) {
    const Vec3<> direction = normalised(point.normal + onSphere(dice) * 0.9999F);
    return direction - point.faceNormal * (2 * min(dot(direction, point.faceNormal), 0.0F));
  }

  void sampleLight(const SurfacePoint& point, Dice<1>& dice, Shaded& shaded) const {
    const auto which = static_cast<uint32_t>(dice.roll() * toFloats(scene_.lightCount));
    const auto& [ball, intensity] = scene_.lights[which % scene_.lightCount];
    const Vec3<> source = ball.centre + onSphere(dice) * ball.radius;
    const Vec3<> toLight = source - point.position;
    const float distance = length(toLight);
    const float cosine = dot(point.normal, toLight) / distance;
    if (!(cosine > 0 && dot(point.faceNormal, toLight) > 0)) return;
    shaded.shadow = {point.departure, 0, source - point.departure, 1};
    shaded.deposit.ifClear = shaded.nextWeight * intensity *
                             (toFloats(scene_.lightCount) * std::numbers::inv_pi_v<float> * cosine /
                              (distance * distance));
  }

  Surfaces scene_;
  View view_;
  float occlusionRange_;
  uint32_t sample_, bounce_;
};

}  // namespace twofold::rays
