#include "runtime/sampling/cuda/test_case.h"

#include <algorithm>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/stat.h>
#include <unistd.h>

#include "support/arithmetic.h"
#include "support/digest.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::cuda {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kKind = "twofold case ";
constexpr std::string_view kFormat = "1\n";
// One for each word of the largest parameters.
constexpr size_t kMostExtents = 4096;
constexpr size_t kMostBytes = size_t{16} << 30;

Json shapeOf(const KernelCommand& launch) {
  const CUlaunchConfig& shape = launch.shape;
  Json json{{"grid", {shape.gridDimX, shape.gridDimY, shape.gridDimZ}},
            {"block", {shape.blockDimX, shape.blockDimY, shape.blockDimZ}},
            {"shared_bytes", shape.sharedMemBytes}};
  for (const CUlaunchAttribute& attribute : launch.attributes) {
    const auto& cluster = attribute.value.clusterDim;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      json["cluster"] = {cluster.x, cluster.y, cluster.z};
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
      json["cooperative"] = attribute.value.cooperative != 0;
  }
  return json;
}

void readShape(const Json& json, KernelCommand& launch) {
  using Triple = std::array<unsigned, 3>;
  const auto grid = json.at("grid").get<Triple>();
  const auto block = json.at("block").get<Triple>();
  launch.shape = {grid[0],
                  grid[1],
                  grid[2],
                  block[0],
                  block[1],
                  block[2],
                  json.at("shared_bytes").get<unsigned>()};
  if (json.contains("cluster")) {
    const auto size = json.at("cluster").get<Triple>();
    launch.attributes.push_back({.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                 .value = {.clusterDim = {size[0], size[1], size[2]}}});
  }
  if (json.value("cooperative", false))
    launch.attributes.push_back(
        {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}});
}

void require(bool condition, const char* problem) {
  if (!condition) throw std::invalid_argument(problem);
}

TestCase parse(std::string_view body) {
  const auto take = [&](size_t size) {
    require(size <= body.size(), "it ends early");
    return std::exchange(body, body.substr(size)).substr(0, size);
  };
  const auto refuseOtherNumbers = [](int /*depth*/, Json::parse_event_t /*event*/, Json& value) {
    require(!value.is_number() || value.is_number_unsigned(),
            "a number is not a whole one from 0 on");
    return true;
  };
  const Json json = Json::parse(take(body.find('\n')), refuseOtherNumbers);
  take(1);
  TestCase read{.symbol = json.at("symbol"),
                .image = std::string(take(json.at("image_bytes"))),
                .time = json.at("time"),
                .host = json.at("host"),
                .device = json.at("device"),
                .deviceUuid = json.at("device_uuid"),
                .finding = json.at("finding")};
  Sample& sample = read.sample;
  readShape(json, sample.launch);
  Parameters& parameters = sample.launch.parameters;
  parameters = {json.at("parameters"), json.at("parameter_bytes"), true};
  require(parameters.bytes <= parameters.words.size() * sizeof(uint64_t),
          "its parameters are too few");
  require(json.at("extents").size() <= kMostExtents, "it has more extents than a launch can have");
  for (const Json& extent : json.at("extents")) {
    const ByteRange range{extent.at("address"), extent.at("bytes")};
    require(range.size != 0 && range.offset % 16 == 0, "an extent is empty or not aligned");
    sample.extents.push_back(range);
    read.inputs.emplace_back(take(range.size));
  }
  for (const Json& pointer : json.at("pointers")) {
    sample.pointers.push_back({pointer.at("word"), pointer.at("extent")});
    require(sample.pointers.back().word < parameters.words.size() &&
                sample.pointers.back().extent < sample.extents.size(),
            "a pointer names no word or no extent");
  }
  require(!sample.extents.empty() && body.empty(), "its data do not match its extents");
  return read;
}

}  // namespace

std::string encode(const TestCase& testCase) {
  const Sample& sample = testCase.sample;
  Json json = shapeOf(sample.launch);
  json.update({{"symbol", testCase.symbol},
               {"image_bytes", testCase.image.size()},
               {"parameters", sample.launch.parameters.words},
               {"parameter_bytes", sample.launch.parameters.bytes},
               {"time", testCase.time},
               {"host", testCase.host},
               {"device", testCase.device},
               {"device_uuid", testCase.deviceUuid},
               {"finding", testCase.finding}});
  for (const ByteRange& extent : sample.extents)
    json["extents"].push_back({{"address", extent.offset}, {"bytes", extent.size}});
  for (const auto& [word, extent, isDoubtful] : sample.pointers)
    json["pointers"].push_back({{"word", word}, {"extent", extent}});
  std::string body =
      json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n" + testCase.image;
  for (const std::string& input : testCase.inputs) body += input;
  return body.insert(0, formatted("{}{}{}\n", kKind, kFormat, digest({body})));
}

TestCase decodeTestCase(std::string_view bytes, const std::string& name) {
  if (!bytes.starts_with(kKind))
    throw UsageError(formatted("{} is no case of twofold watch --save-cases", name));
  bytes.remove_prefix(kKind.size());
  if (!bytes.starts_with(kFormat))
    throw UsageError(formatted("{} is damaged, or of a format that a later Twofold wrote", name));
  bytes.remove_prefix(kFormat.size());
  const std::string_view body = bytes.substr(std::min(bytes.size(), kDigestLength + 1));
  if (!bytes.starts_with(digest({body}) + "\n"))
    throw UsageError(formatted("{} is damaged: its contents do not match its checksum", name));
  try {
    return parse(body);
  } catch (const Json::exception& error) {
    throw UsageError(formatted("{} is damaged: {}", name, error.what()));
  } catch (const std::invalid_argument& error) {
    throw UsageError(formatted("{} is damaged: {}", name, error.what()));
  }
}

std::filesystem::path save(const TestCase& testCase, const std::filesystem::path& folder) {
  constexpr std::string_view kSuffix = ".case";
  mkdir(folder.c_str(), S_IRWXU);
  std::string path = folder / formatted("mismatch-XXXXXX{}", kSuffix);
  const FileDescriptor file(mkostemps(path.data(), kSuffix.size(), O_CLOEXEC));
  if (!file) throwSystemError("cannot create a case in " + folder.string());
  try {
    writeAll(file.get(), encode(testCase), path);
  } catch (const UsageError&) {
    unlink(path.c_str());
    throw;
  }
  return path;
}

TestCase loadTestCase(const std::filesystem::path& file) {
  return decodeTestCase(readFile(file, kMostBytes), file);
}

}  // namespace twofold::cuda
