// Wires the stages into a task graph, and keeps what they need on each processor.
#include <algorithm>
#include <map>
#include <utility>

#include "vision/rays/stages.h"
#include "vision/rays/widths.h"

namespace twofold::rays {
namespace {

constexpr uint32_t kMaxSamples = 1 << 16;
constexpr uint32_t kMaxBounces = 1000;

void check(const Camera& camera) {
  const Vec3<> forward = camera.target - camera.eye;
  if (!isValid(Ray<>{.origin = camera.eye, .direction = forward}))
    throw UsageError("a camera's eye and target must be finite, and differ");
  if (!(camera.degrees > 0 && camera.degrees < 180))
    throw UsageError(formatted("a camera sees between 0 and 180 degrees, not {}", camera.degrees));
}

void check(const Lidar& lidar) {
  if (!isInRange(lidar.position) || !(lidar.range > 0))
    throw UsageError("a lidar needs a finite position, and a range above 0");
  if (!(abs(lidar.topDegrees) <= 90 && abs(lidar.bottomDegrees) <= 90))
    throw UsageError("a lidar's beams rise by -90 to 90 degrees");
}

void check(const Light& light) {
  const auto& [ball, intensity] = light;
  if (!isInRange(ball.centre) || !(ball.radius >= 0 && ball.radius <= kMaxCoordinate))
    throw UsageError("a light needs a finite centre, and a finite radius of 0 or more");
  for (const float part : {intensity.x, intensity.y, intensity.z}) {
    if (!(part >= 0 && part < kInfinity))
      throw UsageError(formatted("a light's intensity is finite and 0 or more, not {}", part));
  }
}

void check(const Shot& shot) {
  const auto checkCount = [](const char* what, uint32_t count, uint32_t most) {
    if (count == 0 || count > most)
      throw UsageError(formatted("a shot has 1 to {} {}, not {}", most, what, count));
  };
  checkCount("columns", shot.width, kMaxSide);
  checkCount("rows", shot.height, kMaxSide);
  checkCount("samples", shot.samples, kMaxSamples);
  checkCount("bounces", shot.bounces, kMaxBounces);
  if (!(shot.occlusionRange > 0)) throw UsageError("the range of occlusion must be above 0");
  std::visit([](const auto& sensor) { check(sensor); }, shot.sensor);
}

/// The arrays behind Surfaces, on one processor.
class PlacedScene {
 public:
  PlacedScene(offload::Queue& queue, const Scene& scene) {
    std::vector<uint32_t> firstFaces;
    std::vector<Face> faces;
    std::vector<Vertex> vertices;
    std::vector<PlacedMaterial> materials;
    std::vector<Vec3<>> texels;
    for (const Mesh& mesh : scene.meshes) {
      firstFaces.push_back(static_cast<uint32_t>(faces.size()));
      for (Face face : mesh.faces) {
        for (uint32_t& corner : face.corners) corner += vertices.size();
        face.material += materials.size();
        faces.push_back(face);
      }
      vertices.insert(vertices.end(), mesh.vertices.begin(), mesh.vertices.end());
      std::vector<PlacedMaterial> textured;
      for (const Texture& texture : mesh.textures) {
        textured.push_back({{}, {}, texture.width, texture.height, texels.size()});
        texels.insert(texels.end(), texture.texels.begin(), texture.texels.end());
      }
      for (const Material& material : mesh.materials) {
        materials.push_back(material.texture < 0 ? PlacedMaterial{} : textured[material.texture]);
        materials.back().colour = material.colour;
        materials.back().emission = material.emission;
      }
    }
    std::vector<PlacedInstance> instances;
    uint32_t triangles = 0;
    for (const Instance& instance : scene.instances) {
      instances.push_back({instance.transform, triangles, firstFaces[instance.mesh]});
      triangles += scene.meshes[instance.mesh].faces.size();
    }
    const auto place = [&]<class T>(const std::vector<T>& values) {
      return arrays_.emplace_back(Storage::copyOf(queue, values)).template as<T>();
    };
    surfaces = {place(instances),
                place(faces),
                place(vertices),
                place(materials),
                place(texels),
                place(scene.lights),
                static_cast<uint32_t>(instances.size()),
                static_cast<uint32_t>(scene.lights.size()),
                scene.sky};
  }

  Surfaces surfaces{};

 private:
  std::vector<Storage> arrays_;
};

}  // namespace

class Renderer::State {
 public:
  State(Scene scene, const Options& options) : queues(options), scene_(std::move(scene)) {
    for (const Light& light : scene_.lights) check(light);
  }

  void remap(const Mapping& mapping) {
    for (const Site& site : mapping.sites) checkWidth(site.width);
    const offload::Agent tracer = mapping[Step::Intersect].agent;
    const std::pair key(tracer.isGpu(), mapping.method().treeKind());
    if (!trees_.contains(key))
      trees_.try_emplace(key, queues.of(tracer), scene_.triangles(), key.second);
    const offload::Agent shader = mapping[Step::Shade].agent;
    surfaces_ =
        scenes_.try_emplace(shader.isGpu(), queues.of(shader), scene_).first->second.surfaces;
    bvh = &trees_.at(key);
    mapping_ = mapping;
    graph_.reset();
    picture_ = {};
    pixels_ = 0;
  }

  std::vector<Span> render(const Shot& shot) {
    check(shot);
    pixels_ = 0;
    if (shot.view != shot_.view) graph_.reset();
    shot_ = shot;
    if (shot.view == View::Depth || shot.view == View::Heat || shot.view == View::Points)
      shot_.samples = 1;
    if (!graph_) wire(graph_.emplace());
    const size_t pixels = size_t{shot.width} * shot.height;
    if (picture_.size() < pixels * sizeof(Vec3<>))
      picture_ =
          Storage(pictureQueue(), pixels * sizeof(Vec3<>), mapping_[Step::Accumulate].memory);
    std::vector<Span> timeline = graph_->run(queues, pixels, mapping_.streaming);
    pixels_ = pixels;
    return timeline;
  }

  std::vector<Vec3<>> picture() {
    std::vector<Vec3<>> copy(pixels_);
    pictureQueue().copy(copy.data(), picture_.as(), pixels_ * sizeof(Vec3<>)).wait();
    return copy;
  }

  Queues queues;
  const Bvh* bvh = nullptr;

 private:
  using BufferId = TaskGraph::BufferId;
  using Buffers = std::vector<BufferId>;

  offload::Queue& pictureQueue() { return queues.of(mapping_[Step::Accumulate].agent); }

  template <template <int> class Record>
  Records<Record> in(const Task& task, BufferId id) const {
    return {task.buffer(id), task.batch.live, mapping_.layout};
  }
  Wave waveIn(const Task& task, BufferId rays, BufferId paths) const {
    return {in<Ray>(task, rays), in<Path>(task, paths)};
  }

  //            +-- the next sample ------------------------------------+-------------+
  //            v                                                       |             |
  // permute > generate > intersect > shade > (occlude) > accumulate ---+> (compact) -+
  //                        ^-- the next bounce -------------------------------+
  void wire(TaskGraph& graph) {
    const auto pixels = graph.addBuffer(sizeof(uint32_t));
    const auto rays = graph.addBuffer(sizeof(Ray<>));
    const auto paths = graph.addBuffer(sizeof(Path<>));
    const auto hits = graph.addBuffer(sizeof(Hit<>));
    const auto visits = graph.addBuffer(sizeof(uint32_t));
    const auto deposits = graph.addBuffer(sizeof(Deposit<>));
    const auto shadows = graph.addBuffer(sizeof(Ray<>));
    const auto nextRays = graph.addBuffer(sizeof(Ray<>));
    const auto nextPaths = graph.addBuffer(sizeof(Path<>));
    const std::array scratch{graph.addBuffer(1), graph.addBuffer(1), graph.addBuffer(1)};
    const View view = shot_.view;
    const auto add = [&](Step step, Buffers reads, Buffers writes,
                         std::function<void(const Task&)> run, const char* name = nullptr) {
      return graph.addStage({name ? name : kStepNames.at(static_cast<size_t>(step)), mapping_[step],
                             std::move(reads), std::move(writes), std::move(run)});
    };

    const auto permuting = add(Step::Permute, {}, {pixels}, [=, this](const Task& task) {
      permute(task, shot_, mapping_.shuffles, task.buffer<uint32_t>(pixels));
    });
    const auto generating =
        add(Step::Generate, {pixels}, {rays, paths}, [=, this](const Task& task) {
          task.batch.live = task.batch.size;
          if (std::exchange(task.batch.bounce, 0) != 0) ++task.batch.pass;
          generate(task, shot_, task.buffer<uint32_t>(pixels), waveIn(task, rays, paths));
        });
    Buffers found = view == View::Heat ? Buffers{hits, visits} : Buffers{hits};
    const auto intersecting = add(Step::Intersect, {rays}, found, [=, this](const Task& task) {
      bvh->trace(task.queue, mapping_.method(),
                 view == View::Silhouette ? Query::Any : Query::Nearest, in<Ray>(task, rays),
                 in<Hit>(task, hits), task.buffer<uint32_t>(visits));
    });
    found.insert(found.end(), {rays, paths});
    Buffers shaded{deposits};
    if (castsShadows(view)) shaded.push_back(shadows);
    if (view == View::Path) shaded.insert(shaded.end(), {nextRays, nextPaths});
    const auto shading = add(Step::Shade, found, shaded, [=, this](const Task& task) {
      shade(task, shot_, surfaces_,
            {waveIn(task, rays, paths), in<Hit>(task, hits), in<Deposit>(task, deposits),
             task.buffer<uint32_t>(visits), in<Ray>(task, shadows),
             waveIn(task, nextRays, nextPaths)});
    });
    Buffers summed{paths, deposits};
    if (castsShadows(view)) summed.push_back(hits);
    const auto accumulating = add(Step::Accumulate, summed, {}, [=, this](const Task& task) {
      accumulate(task, shot_, in<Path>(task, paths), in<Deposit>(task, deposits),
                 in<Hit>(task, hits), picture_.as<Vec3<>>());
      ++task.batch.bounce;
    });
    graph.connect(permuting, generating);
    graph.connect(generating, intersecting);
    graph.connect(intersecting, shading);

    if (castsShadows(view)) {
      const auto occlude = [=, this](const Task& task) {
        bvh->trace(task.queue, mapping_.method(), Query::Any, in<Ray>(task, shadows),
                   in<Hit>(task, hits));
      };
      const auto occluding = add(Step::Intersect, {shadows}, {hits}, occlude, "occlude");
      graph.connect(shading, occluding);
      graph.connect(occluding, accumulating);
    } else {
      graph.connect(shading, accumulating);
    }

    const auto needsSamples = [this](const Batch& batch) { return batch.pass + 1 < shot_.samples; };
    if (view == View::Path) {
      const auto compacting =
          add(Step::Compact, {nextRays, nextPaths},
              {rays, paths, scratch[0], scratch[1], scratch[2]}, [=, this](const Task& task) {
                compact(task, waveIn(task, nextRays, nextPaths), waveIn(task, rays, paths),
                        {task.buffer<uint32_t>(scratch[0]), task.buffer<uint32_t>(scratch[1]),
                         task.buffer<uint32_t>(scratch[2])});
              });
      graph.connect(accumulating, compacting,
                    [this](const Batch& batch) { return batch.bounce < shot_.bounces; });
      graph.connect(compacting, intersecting, [](const Batch& batch) { return batch.live != 0; });
      graph.connect(compacting, generating, needsSamples);
    }
    graph.connect(accumulating, generating, needsSamples);
  }

  Scene scene_;
  // By whether they are on the GPU.
  std::map<std::pair<bool, TreeKind>, Bvh> trees_;
  std::map<bool, PlacedScene> scenes_;
  Surfaces surfaces_{};
  Mapping mapping_;
  Shot shot_;
  std::optional<TaskGraph> graph_;
  Storage picture_;
  /// Of the last frame, if it was finished.
  size_t pixels_ = 0;
};

Renderer::Renderer(const Scene& scene, const Mapping& mapping, const Options& options)
    : state_(std::make_unique<State>(scene, options)) {
  remap(mapping);
}

Renderer::~Renderer() = default;

void Renderer::remap(const Mapping& mapping) { state_->remap(mapping); }
std::vector<Span> Renderer::render(const Shot& shot) { return state_->render(shot); }
std::vector<Vec3<>> Renderer::picture() { return state_->picture(); }
const Bvh& Renderer::bvh() const { return *state_->bvh; }
RunRecord Renderer::record() const { return state_->queues.record(); }

}  // namespace twofold::rays
