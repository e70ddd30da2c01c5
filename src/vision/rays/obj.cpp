// tinyobjloader reads what it cannot parse as 0 and knows no lines, so each statement is checked
// before it gets there.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#define TINYOBJLOADER_IMPLEMENTATION
// A program may have its own copy.
#define tinyobj twofold_tinyobj
#include <tiny_obj_loader.h>
#include <twofold/rays/scene.h>

#include "vision/image/codec.h"
#include "vision/rays/polygon.h"
#include "vision/rays/statements.h"

namespace twofold::rays {
namespace {

namespace fs = std::filesystem;

/// Cutting a polygon into triangles takes more than quadratic time.
constexpr size_t kMaxCorners = 1024;

bool isOneOf(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool isFile(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

/// Names are often written on Windows, and with the folders of the author's machine.
fs::path besideFile(const fs::path& file, std::string name) {
  std::ranges::replace(name, '\\', '/');
  const fs::path asWritten = file.parent_path() / name;
  return isFile(asWritten) ? asWritten : file.parent_path() / fs::path(name).filename();
}

Texture readTexture(const fs::path& path) {
  const codec::Picture picture = codec::readPicture(path, 3);
  std::array<float, 256> linear{};
  for (size_t level = 0; level < linear.size(); ++level) {
    const float srgb = static_cast<float>(level) / 255;
    linear.at(level) = srgb <= 0.04045F ? srgb / 12.92F : std::pow((srgb + 0.055F) / 1.055F, 2.4F);
  }
  Texture texture{static_cast<uint32_t>(picture.width), static_cast<uint32_t>(picture.height)};
  texture.texels.reserve(picture.bytes.size() / 3);
  for (size_t at = 0; at < picture.bytes.size(); at += 3) {
    texture.texels.push_back(
        {linear[picture.bytes[at]], linear[picture.bytes[at + 1]], linear[picture.bytes[at + 2]]});
  }
  return texture;
}

class ObjReader {
 public:
  ObjReader(fs::path path, std::vector<std::string>& warnings)
      : path_(std::move(path)), warnings_(&warnings) {}

  Mesh read() && {
    mesh_.files = {path_.string()};
    for (Statements line(path_); line.next();) take(line);
    if (cornerCounts_.empty()) throw UsageError(printable(path_.string() + " has no faces"));
    for (const auto& [name, use] : materials_) {
      if (!use.isDefined) warnings_->push_back(use.warning);
    }
    tinyobj::ObjReader reader;
    tinyobj::ObjReaderConfig config;
    config.vertex_color = false;
    config.triangulate = false;
    if (!reader.ParseFromString(geometry_, library_, config))
      throw UsageError(printable(path_.string() + ": " + reader.Error()));
    convert(reader);
    refuseCoarseCoordinates();
    return std::move(mesh_);
  }

 private:
  /// tinyobjloader gets its number for a name, since it cuts some names at a space.
  struct MaterialUse {
    size_t number;
    std::string warning;
    bool isDefined = false;
  };

  static void append(std::string& text, const Statements& line) {
    for (const std::string_view word : line.words) text.append(word).push_back(' ');
    text.back() = '\n';
  }

  MaterialUse& materialOf(const Statements& line) {
    const std::string cause = "the material " + Statements::quoted(line.rest());
    const MaterialUse unknown{materials_.size(), line.about(cause + " is not defined; it is grey")};
    return materials_.try_emplace(line.rest(), unknown).first->second;
  }

  void take(const Statements& line) {
    const std::string_view keyword = line.words[0];
    if (keyword == "v" || keyword == "vt" || keyword == "vn") {
      const size_t kind = keyword == "v" ? 0 : keyword == "vt" ? 1 : 2;
      // A position may have a weight, or a colour with its opacity.
      line.expectNumbers(kind == 1 ? 1 : 3, kind == 0 ? 7 : 3);
      ++counts_.at(kind);
      append(geometry_, line);
    } else if (keyword == "f") {
      const size_t corners = line.words.size() - 1;
      if (corners < 3 || corners > kMaxCorners)
        line.refuse(formatted("a face has 3 to {} corners, not {}", kMaxCorners, corners));
      for (const std::string_view corner : std::span(line.words).subspan(1))
        checkCorner(line, corner);
      cornerCounts_.push_back(static_cast<uint16_t>(corners));
      append(geometry_, line);
    } else if (keyword == "usemtl") {
      geometry_ += formatted("usemtl m{}\n", materialOf(line).number);
    } else if (keyword == "mtllib") {
      if (isFile(besideFile(path_, line.rest()))) return readLibrary(line, line.rest());
      for (const std::string_view name : std::span(line.words).subspan(1))
        readLibrary(line, std::string(name));
    } else if (isOneOf(keyword, {"p", "l", "curv", "curv2", "surf", "call", "csh"})) {
      if (skipped_.emplace(keyword).second)
        warnings_->push_back(line.about(Statements::quoted(keyword) + " statements are skipped"));
    } else if (!isOneOf(
                   keyword,
                   {"g",          "o",     "s",     "mg",        "vp",     "vw",       "cstype",
                    "deg",        "bmat",  "step",  "parm",      "trim",   "hole",     "scrv",
                    "sp",         "end",   "con",   "lod",       "bevel",  "c_interp", "d_interp",
                    "shadow_obj", "ctech", "stech", "trace_obj", "usemap", "maplib"})) {
      line.refuse(Statements::quoted(keyword) + " is not a statement of OBJ");
    }
  }

  void checkCorner(const Statements& line, std::string_view corner) const {
    static constexpr std::array kKinds{"vertex", "texture point", "normal"};
    std::string_view rest = corner;
    for (size_t kind = 0; kind < kKinds.size(); ++kind) {
      const std::string_view part = rest.substr(0, rest.find('/'));
      int64_t index = 0;
      const auto [end, error] = std::from_chars(part.begin(), part.end(), index);
      const bool isLast = part.size() == rest.size();
      if (error == std::errc() && end == part.end()) {
        if (index == 0 || index > counts_.at(kind) || index < -counts_.at(kind)) {
          line.refuse(formatted("there is no {} {}; {} so far, counted from 1", kKinds.at(kind),
                                index, counted(counts_.at(kind), "is defined", "are defined")));
        }
        if (isLast) return;
      } else if (kind != 1 || !part.empty() || isLast) {
        break;
      }
      rest.remove_prefix(part.size() + 1);
    }
    line.refuse(Statements::quoted(corner) + " is not a corner: v, v/vt, v//vn or v/vt/vn");
  }

  void readLibrary(const Statements& from, const std::string& name) {
    const fs::path path = besideFile(path_, name);
    if (!isFile(path))
      return warnings_->push_back(from.about("there is no file " + Statements::quoted(name)));
    if (!libraries_.insert(path.string()).second) return;
    mesh_.files.push_back(path.string());
    bool hasMaterial = false;
    bool hasColour = false;
    for (Statements line(path); line.next();) {
      const std::string_view keyword = line.words[0];
      // Exporters have statements of their own, but a damaged 'newmtl' would merge two materials.
      if (!std::ranges::all_of(
              keyword, [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; }))
        line.refuse(Statements::quoted(keyword) + " is not a statement of MTL");
      if (!hasMaterial && isOneOf(keyword, {"Kd", "Ke", "map_Kd"}))
        line.refuse(Statements::quoted(keyword) + " comes before any 'newmtl'");
      if (keyword == "newmtl") {
        hasMaterial = true;
        hasColour = false;
        MaterialUse& material = materialOf(line);
        material.isDefined = true;
        library_ += formatted("newmtl m{}\nKd 0.7 0.7 0.7\n", material.number);
      } else if (keyword == "Kd" || keyword == "Ke") {
        // One number is a grey.
        if (line.words.size() == 2) line.words.resize(4, std::string_view(line.words[1]));
        line.expectNumbers(3, 3);
        append(library_, line);
        hasColour |= keyword == "Kd";
      } else if (keyword == "map_Kd" && addTexture(line, path) && !hasColour) {
        library_ += "Kd 1 1 1\n";
      }
    }
  }

  bool addTexture(const Statements& line, const fs::path& library) try {
    std::string name;
    tinyobj::texture_option_t options{.scale = {1, 1, 1}};
    tinyobj::ParseTextureNameAndOption(&name, &options, line.rest().c_str());
    // It takes the name for a number that an option has left out.
    if (name.empty() && line.words.size() > 1) name = line.words.back();
    const fs::path path = besideFile(library, name);
    if (!isFile(path)) throw UsageError("there is no file " + Statements::quoted(name));
    if (options.scale[0] != 1 || options.scale[1] != 1 || options.origin_offset[0] != 0 ||
        options.origin_offset[1] != 0) {
      warnings_->push_back(line.about("the texture's scale and offset are ignored"));
    }
    if (!textures_.contains(path.string())) {
      mesh_.files.push_back(path.string());
      mesh_.textures.push_back(readTexture(path));
      textures_[path.string()] = mesh_.textures.size() - 1;
    }
    library_ += formatted("map_Kd {}\n", textures_[path.string()]);
    return true;
  } catch (const UsageError& error) {
    warnings_->push_back(line.about(formatted("{}; the texture is left out", error.what())));
    return false;
  }

  void convert(const tinyobj::ObjReader& reader) {
    const auto vectorAt = [](const float* parts) { return Vec3<>{parts[0], parts[1], parts[2]}; };
    for (const tinyobj::material_t& material : reader.GetMaterials()) {
      // It makes one up for an empty library.
      if (material.name.empty()) continue;
      const std::optional<uint64_t> texture = parseUnsigned(material.diffuse_texname);
      mesh_.materials.push_back({vectorAt(material.diffuse), vectorAt(material.emission),
                                 texture ? static_cast<int>(*texture) : -1});
    }
    const tinyobj::attrib_t& all = reader.GetAttrib();
    // Corners that repeat the last one at their position share its vertex.
    std::vector<std::pair<tinyobj::index_t, uint32_t>> last(counts_[0], {{-1, -1, -1}, 0});
    const auto vertexOf = [&](const tinyobj::index_t& corner) {
      auto& [known, vertex] = last[corner.vertex_index];
      if (std::memcmp(&known, &corner, sizeof corner) == 0) return vertex;
      Vertex made{vectorAt(&all.vertices[size_t{3} * corner.vertex_index])};
      if (corner.normal_index >= 0)
        made.normal = vectorAt(&all.normals[size_t{3} * corner.normal_index]);
      if (corner.texcoord_index >= 0) {
        made.u = all.texcoords[size_t{2} * corner.texcoord_index];
        made.v = all.texcoords[size_t{2} * corner.texcoord_index + 1];
      }
      mesh_.vertices.push_back(made);
      known = corner;
      return vertex = static_cast<uint32_t>(mesh_.vertices.size() - 1);
    };
    // It saw no groups, so there is one shape.
    const tinyobj::mesh_t& shape = reader.GetShapes().at(0).mesh;
    std::vector<uint32_t> corners;
    for (size_t face = 0, next = 0; face < cornerCounts_.size(); ++face) {
      corners.resize(cornerCounts_[face]);
      for (uint32_t& corner : corners) corner = vertexOf(shape.indices.at(next++));
      addPolygon(corners, static_cast<uint32_t>(shape.material_ids.at(face) + 1));
    }
  }

  // A survey's coordinates lie millions of metres from the origin, where floats have steps of 0.5.
  void refuseCoarseCoordinates() const {
    const Vec3<> anchor = mesh_.vertices.front().position;
    float reach = 0;
    for (const Vertex& vertex : mesh_.vertices)
      reach = std::max(reach, length(vertex.position - anchor));
    const float distance = std::max({std::abs(anchor.x), std::abs(anchor.y), std::abs(anchor.z)});
    if (distance < std::max(1024.0F, 10 * reach)) return;
    double edges = 0;
    for (const auto& [corners, material] : mesh_.faces)
      edges += length(mesh_.vertices[corners[0]].position - mesh_.vertices[corners[1]].position);
    const float step = std::nextafter(distance, INFINITY) - distance;
    if (100 * step * static_cast<double>(mesh_.faces.size()) <= edges) return;
    throw UsageError(printable(formatted(
        "{} lies too far from the origin: near ({}, {}, {}) floats have steps of {}, which would "
        "distort its faces; subtract that point from its vertices",
        path_.string(), anchor.x, anchor.y, anchor.z, step)));
  }

  void addPolygon(const std::vector<uint32_t>& corners, uint32_t material) {
    if (corners.size() == 3)
      return mesh_.faces.push_back({{corners[0], corners[1], corners[2]}, material});
    std::vector<Vec3<>> positions(corners.size());
    for (size_t index = 0; index < corners.size(); ++index)
      positions[index] = mesh_.vertices[corners[index]].position;
    for (EarClipper clipper(positions); !clipper.isDone();) {
      const auto [a, b, c] = clipper.clip();
      mesh_.faces.push_back({{corners[a], corners[b], corners[c]}, material});
    }
  }

  fs::path path_;
  std::vector<std::string>* warnings_;
  std::string geometry_ = "mtllib all\n";
  std::string library_;
  /// Of positions, texture points and normals.
  std::array<int64_t, 3> counts_{};
  /// Of each face. tinyobjloader keeps only a byte of it.
  std::vector<uint16_t> cornerCounts_;
  std::map<std::string, MaterialUse> materials_;
  std::map<std::string, size_t> textures_;
  std::set<std::string> libraries_, skipped_;
  Mesh mesh_;
};

}  // namespace

Mesh loadObj(const std::string& path, std::vector<std::string>& warnings) {
  return ObjReader(path, warnings).read();
}

}  // namespace twofold::rays
