// A renderer, a simulated lidar, and a search for the fastest mapping.
#include <cstdio>

#include "arguments.h"
#include "governed.h"
#include "outputs.h"
#include "runtime/config/settings.h"
#include "support/choice.h"
#include "support/files.h"
#include "support/outputs.h"
#include "support/terminal.h"

namespace raytrace {
namespace {

using namespace twofold;

constexpr const char* kUsage = R"(usage: raytrace COMMAND [MODEL.obj...] [OPTION...]

  render   --out FILE.png [PICTURE] [--timeline FILE.json]
  lidar    --out FILE.ply [--size STEPSxBEAMS] [--eye X,Y,Z] [--elevations TOP,BOTTOM] [--range R]
  map      [PICTURE]: times the mappings, and names the best
  govern   --out FILE.png [PICTURE] [--seconds S] [--joules J [--gpu UUID]]
           [--choices FILE.csv | --wanted-minutes M]: renders frames at the resolution that the
           governor picks, on the battery or on a budget for the GPU

  PICTURE  [--view normals|depth|silhouette|heat|occlusion|path] [--size WIDTHxHEIGHT] [--samples N]
           [--bounces N] [--eye X,Y,Z] [--target X,Y,Z] [--degrees D] [--light X,Y,Z,RADIUS,INTENSITY]
  always   [--mapping WORDS] [--scheme SCHEME] [--fault SPEC]
           [--copies N] of the models in a grid, or without a model [--triangles N] of knots)";

constexpr uint32_t kMaxCopies = 1'000'000;

void say(const std::string& line) { std::puts(line.c_str()); }

void addCopies(Scene& scene, uint32_t copies) {
  if (copies > kMaxCopies) throw UsageError(formatted("--copies is at most {}", kMaxCopies));
  const Box<> one = scene.bounds();
  const Vec3<> pitch = (one.high - one.low) * 1.2F;
  const auto columns = static_cast<uint32_t>(std::ceil(std::sqrt(copies)));
  for (uint32_t copy = 1; copy < copies; ++copy) {
    const Vec3<> place{toFloats(copy % columns), 0, -toFloats(copy / columns)};
    for (uint32_t mesh = 0; mesh < scene.meshes.size(); ++mesh)
      scene.instances.push_back({mesh, Transform::placing(place * pitch)});
  }
}

Scene loadModels(const Arguments& arguments) {
  Scene scene{.sky = {0.45F, 0.5F, 0.6F}};
  for (const std::string& file : arguments.files) {
    std::vector<std::string> warnings;
    scene.instances.push_back({static_cast<uint32_t>(scene.meshes.size())});
    scene.meshes.push_back(loadObj(file, warnings));
    for (const std::string& warning : warnings)
      std::fprintf(stderr, "raytrace: %s\n", twofold::printable(warning).c_str());
  }
  addCopies(scene, arguments.whole("copies", 1));
  const Box<> box = scene.bounds();
  const Vec3<> centre = (box.low + box.high) * 0.5F;
  const float size = max(length(box.high - box.low), 1e-6F);
  scene.cameras = {{centre + Vec3<>{0.35F, 0.45F, 1.2F} * size, centre}};
  scene.lights = {
      {{centre + Vec3<>{-2, 3, 2} * size, 0.3F * size}, Vec3<>{40, 37, 32} * (size * size)}};
  return scene;
}

Scene sceneOf(const Arguments& arguments) {
  if (arguments.has(arguments.files.empty() ? "copies" : "triangles"))
    throw UsageError("--copies is for models, and --triangles for the scene without one");
  Scene scene = arguments.files.empty() ? knotGarden(arguments.whole("triangles", 200'000))
                                        : loadModels(arguments);
  if (arguments.has("light")) {
    const std::vector<float> light = arguments.numbers("light", 5);
    scene.lights = {{{{light[0], light[1], light[2]}, light[3]}, Vec3<>{1, 1, 1} * light[4]}};
  }
  return scene;
}

Options optionsOf(const Arguments& arguments) {
  // Accumulation updates the picture in place.
  const Scheme scheme = parseScheme(arguments.text("scheme", "none"));
  return {.scheme = scheme, .fault = arguments.text("fault"), .checkpoint = scheme != Scheme::None};
}

Shot pictureOf(const Arguments& arguments, const Camera& usual) {
  const auto [width, height] = arguments.size("640x360");
  const Camera camera{arguments.point("eye", usual.eye), arguments.point("target", usual.target),
                      arguments.number("degrees", usual.degrees)};
  const auto view = parseChoice<View>("view", arguments.text("view", "path"),
                                      std::span(kViewNames).first(kViewNames.size() - 1));
  return {
      camera, view, width, height, arguments.whole("samples", 1), arguments.whole("bounces", 4)};
}

Shot sweepOf(const Arguments& arguments, const Camera& usual) {
  const auto [steps, beams] = arguments.size("1024x64");
  Lidar lidar{.position = arguments.point("eye", usual.eye),
              .range = arguments.number("range", kInfinity)};
  if (arguments.has("elevations")) {
    const std::vector<float> degrees = arguments.numbers("elevations", 2);
    lidar.topDegrees = degrees[0];
    lidar.bottomDegrees = degrees[1];
  }
  return {lidar, View::Points, steps, beams};
}

double secondsOf(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void map(Renderer& renderer, const Mapping& start, const Shot& shot) {
  const std::vector<TimedMapping> tried = searchMappings(start, [&](const Mapping& mapping) {
    renderer.remap(mapping);
    // The first frame allocates, and compiles for the GPU.
    renderer.render(shot);
    std::array<double, 3> times{};
    for (double& time : times) time = secondsOf([&] { renderer.render(shot); });
    std::ranges::sort(times);
    return times[1];
  });
  say("       ms  (medians of 3 frames)");
  for (const auto& [mapping, seconds] : tried)
    say(formatted("{:9.3f}  {}", 1000 * seconds, mapping.text()));
  say(formatted("The best of {}: --mapping '{}'", tried.size(), tried.front().mapping.text()));
}

std::string describeProtection(const RunRecord& record, const Options& options) {
  std::string text =
      formatted("{} protected, {} not\n", counted(record.protectedLaunches, "launch", "launches"),
                record.unprotectedLaunches);
  for (const KernelRecord& kernel : record.kernels) {
    if (kernel.unprotectedReason)
      text += formatted("  {}: {}\n", kernel.name, *kernel.unprotectedReason);
  }
  if (!options.fault.empty() && record.faults.empty()) {
    text += record.plantedFaults == 0 ? "the fault was NOT planted: no checked write matched it\n"
                                      : "the fault was planted and NOT detected\n";
  }
  if (record.faults.empty()) return text;
  text += formatted("{}, {} recovered\n", counted(record.faults.size(), "fault", "faults"),
                    std::ranges::count(record.faults, true, &FaultRecord::recovered));
  for (const FaultRecord& fault : record.faults)
    text += formatted("{}; {}\n", fault.description, fault.resolution);
  return text;
}

std::string optionNamesOf(const std::string& command) {
  const std::string always = "mapping scheme fault copies triangles size eye ";
  std::string picture = always + "view samples bounces target degrees light ";
  if (command == "render") return picture + "out timeline";
  if (command == "lidar") return always + "out elevations range";
  if (command == "map") return picture;
  if (command == "govern") return picture + "out seconds joules gpu choices wanted-minutes";
  throw UsageError(formatted("there is no command '{}'; see raytrace --help", command));
}

void checkFiles(const std::string& command, const Arguments& arguments, const Scene& scene) {
  std::vector<std::string> inputs;
  for (const Mesh& mesh : scene.meshes)
    inputs.insert(inputs.end(), mesh.files.begin(), mesh.files.end());
  if (arguments.has("choices")) inputs.push_back(arguments.text("choices"));
  using twofold::FileKind;
  checkOutputs({{"--out", arguments.text("out"),
                 command == "lidar" ? FileKind::PointCloud : FileKind::Picture},
                {"--timeline", arguments.text("timeline"), FileKind::Timeline}},
               inputs);
  // With its own name forgotten, an output would take the model's that follows.
  const auto expect = [&](const char* option, const char* ending, bool mayBeStream) {
    const std::string path = arguments.text(option);
    if (arguments.has(option) && !path.ends_with(ending) && !(mayBeStream && isStream(path)))
      throw UsageError(
          formatted("--{} takes a name that ends in {}, not '{}'", option, ending, path));
  };
  expect("out", command == "lidar" ? ".ply" : ".png", command == "lidar");
  expect("timeline", ".json", true);
}

void run(const std::string& command, const Arguments& arguments) {
  if (command != "map" && !arguments.has("out")) throw UsageError(command + " needs --out");
  const Mapping mapping =
      Mapping::parse(arguments.text("mapping"), Mapping::on(offload::Agent::preferred()));
  const Options options = optionsOf(arguments);
  const Scene scene = sceneOf(arguments);
  checkFiles(command, arguments, scene);
  Shot shot = (command == "lidar" ? sweepOf : pictureOf)(arguments, scene.cameras.front());
  Renderer renderer(scene, mapping, options);
  if (renderer.bvh().size() == 0) throw UsageError("the scene has no triangle that a ray can hit");
  std::string report;
  if (const size_t count = renderer.bvh().leftOut(); count != 0)
    report = counted(count, "degenerate triangle", "degenerate triangles") + " left out\n";

  const std::string out = arguments.text("out");
  if (command == "map") {
    map(renderer, mapping, shot);
  } else if (command == "govern") {
    shot = govern(renderer, shot, arguments);
    report += writeFrame(out, shot, renderer.picture());
  } else if (command == "lidar") {
    renderer.render(shot);
    report += formatted("{} of {} beams came back\n", writePoints(out, renderer.picture()),
                        shot.width * shot.height);
  } else {
    const std::vector<Span> timeline = renderer.render(shot);
    report += writeFrame(out, shot, renderer.picture()) + summarise(timeline);
    if (arguments.has("timeline")) writeTimeline(arguments.text("timeline"), timeline);
  }
  if (options.scheme != Scheme::None) report += describeProtection(renderer.record(), options);
  std::fputs(report.c_str(),
             isStream(out) || isStream(arguments.text("timeline")) ? stderr : stdout);
}

}  // namespace
}  // namespace raytrace

int main(int count, char** words) try {
  if (twofold::answersHelp({words, words + count}, raytrace::kUsage)) return 0;
  if (count < 2) throw twofold::UsageError("a command is missing; see raytrace --help");
  raytrace::run(words[1], {count - 1, words + 1, raytrace::optionNamesOf(words[1])});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "raytrace: %s\n", twofold::printable(error.what()).c_str());
  return dynamic_cast<const twofold::FaultDetected*>(&error) ? 86 : 2;
}
