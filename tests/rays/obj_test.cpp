// OBJ and MTL files, and scenes.
#include "rays/kit.h"
#include "vision/image/codec.h"

namespace twofold::rays::test {
namespace {

const std::string kCorners = "v 0 0 0\nv 1 0 0\nv 0 1 0\n";

std::array<float, 3> partsOf(const Vec3<>& vector) { return {vector.x, vector.y, vector.z}; }

double areaOf(const Mesh& mesh) {
  double area = 0;
  for (const auto& [a, b, c] : sceneOf(mesh).triangles()) area += length(cross(b - a, c - a)) / 2;
  return area;
}

class Obj : public testing::Test {
 protected:
  Mesh load(const std::string& text) { return loadObj(folder.write("m.obj", text), warnings); }
  std::string refusal(const std::string& text) {
    return refusalOf([&] { load(text); });
  }

  Folder folder;
  std::vector<std::string> warnings;
};

TEST_F(Obj, GivesCornersMaterialsAndTextures) {
  codec::writePicture(folder / "my wood.png", {2, 1, 3, {255, 0, 0, 0, 188, 0}});
  folder.write(
      "my m.mtl",
      "newmtl red paint\nKd 1 0 0\nKe 2\nnewmtl red wood\nmap_Kd -bm 1 C:\\me\\my wood.png\n");
  const Mesh mesh =
      load("mtllib my m.mtl\n" + kCorners +
           "vt .25 0.75\nvn 0 0 1\nf 1 2 3\nusemtl red wood\ng a\nf -3/1/1 -2/1 -1//1\n"
           "o b\nusemtl red paint\nf 3 2 1\n");
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_THAT(mesh.files,
              ElementsAre(folder / "m.obj", folder / "my m.mtl", folder / "my wood.png"));
  ASSERT_THAT(mesh.faces, SizeIs(3));
  const auto materialOf = [&](int face) { return mesh.materials.at(mesh.faces[face].material); };
  EXPECT_THAT(partsOf(materialOf(0).colour), Each(0.7F));
  EXPECT_THAT(partsOf(materialOf(2).colour), ElementsAre(1, 0, 0));
  EXPECT_THAT(partsOf(materialOf(2).emission), Each(2));
  EXPECT_EQ(materialOf(2).texture, -1);
  // Without Kd the texture shows as it is.
  EXPECT_THAT(partsOf(materialOf(1).colour), Each(1));
  const Texture& wood = mesh.textures.at(materialOf(1).texture);
  EXPECT_EQ(wood.width, 2U);
  EXPECT_NEAR(wood.texels.at(1).y, 0.5F, 0.005F);
  const auto vertexAt = [&](int corner) {
    return mesh.vertices.at(mesh.faces[1].corners.at(corner));
  };
  EXPECT_TRUE(sameBits(vertexAt(0), Vertex{{0, 0, 0}, {0, 0, 1}, 0.25F, 0.75F}));
  EXPECT_TRUE(sameBits(vertexAt(1), Vertex{{1, 0, 0}, {}, 0.25F, 0.75F}));
  EXPECT_TRUE(sameBits(vertexAt(2), Vertex{{0, 1, 0}, {0, 0, 1}, 0, 0}));
}

TEST_F(Obj, MaterialsWhoseNamesHaveANumberSignStayApart) {
  folder.write("m.mtl",
               "newmtl Material #1\nKd 1\nnewmtl Material #2\nKd 0.5 #grey\n"
               "newmtl #000\nKd 0\nnewmtl #444 # dark\nKd 0.25\n");
  std::string text = "mtllib m.mtl\n" + kCorners;
  for (const char* name : {"Material #1 # white", "Material #2", "#000", "#444"})
    text += formatted("usemtl {}\nf 1 2 3\n", name);
  const Mesh mesh = load(text);
  std::vector<float> greys(mesh.faces.size());
  for (size_t face = 0; face < greys.size(); ++face)
    greys[face] = mesh.materials.at(mesh.faces[face].material).colour.x;
  EXPECT_THAT(greys, ElementsAre(1, 0.5F, 0, 0.25F));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Obj, FilesAsPeopleSaveThemReadTheSame) {
  const std::string plain = kCorners + "f 1 2 3\n";
  std::string utf16 = "\xff\xfe";
  for (const char letter : plain) utf16 += {letter, '\0'};
  EXPECT_THAT(refusal(utf16), HasSubstr("save it as UTF-8"));
  const std::vector<Triangle<>> expected{{{0, 0, 0}, {1, 0, 0}, {0, 1, 0}}};
  for (const std::string& text : std::vector<std::string>{
           plain, "\xef\xbb\xbf" + plain, "# caf\xe9\n" + plain, kCorners + "f\u00a01 2\u00a03",
           "v 0 0 0\r\nv 1 0 0\r\nv 0 1 0\r\nf 1 2 3", "v 0 0 0\rv 1 0 0\rv 0 1 0\rf 1 2 3\r",
           "\n  v\t0 0  0 # here\nv +1. 0e3 0 1\nv 0 10E-1 0 .5 .5 .5\nf 1 2 \\\n 3 \n"}) {
    EXPECT_EQ(differences(sceneOf(load(text)).triangles(), expected), 0U) << text;
  }
}

TEST_F(Obj, AModelThatFloatsWouldDistortIsRefused) {
  EXPECT_THAT(refusal("v 5000000.1 0 0\nv 5000001.3 0 0\nv 5000000.1 1 0\nf 1 2 3\n"),
              HasSubstr("floats have steps of 0.5"));
  EXPECT_NEAR(areaOf(load("v 5000.1 0 0\nv 5001.3 0 0\nv 5000.1 1 0\nf 1 2 3\n")), 0.6, 1e-3);
}

TEST_F(Obj, DamageIsRefusedWithItsLineAndCause) {
  for (const auto& [line, cause] : std::vector<std::array<std::string, 2>>{
           {"v 1 2", "'v' takes 3 to 7 numbers, not 2"},
           {"v 1 2 x", "'x' is not a number"},
           {"v 1,5 2 3", "'1,5' is not a number; write a point for the comma"},
           {"v nan 0 0", "'nan' is not a finite number"},
           {"vn 0 -inf 0", "'-inf' is not a finite number"},
           {"v 1e13 0 0", "'1e13' is not a finite number of at most 1e+12"},
           {"f 1 2", "a face has 3 to 1024 corners, not 2"},
           {"f 1 2 4", "there is no vertex 4; 3 are defined so far"},
           {"f 0 1 2", "there is no vertex 0"},
           {"f 1 2 -4", "there is no vertex -4"},
           {"f 1 2 4294967297", "there is no vertex 4294967297"},
           {"f 1/1 2/1 3/1", "there is no texture point 1"},
           {"f 1//1 2//1 3//1", "there is no normal 1"},
           {"f 1 2 3/", "'3/' is not a corner"},
           {"f 1 2 2.5", "'2.5' is not a corner"},
           {"<html>", "'<html>' is not a statement of OBJ"}}) {
    EXPECT_THAT(refusal(kCorners + line + "\nf 1 2 3\n"), HasSubstr("m.obj:4: " + cause));
  }
  EXPECT_THAT(refusal(kCorners + "\x1b[2J\n"), testing::Not(HasSubstr("\x1b")));
  EXPECT_THAT(refusal(""), HasSubstr("m.obj has no faces"));
  EXPECT_THAT(refusal(kCorners), HasSubstr("m.obj has no faces"));
  EXPECT_THAT(refusalOf([&] { loadObj(folder / "none.obj", warnings); }), HasSubstr("none.obj"));

  folder.write("m.mtl", "newmtl a\nKd 1 red 0\n");
  EXPECT_THAT(refusal("mtllib m.mtl\n"), HasSubstr("m.mtl:2: 'red' is not a number"));
  folder.write("m.mtl", "newmtl a\n\x01newmtl b\n");
  EXPECT_THAT(refusal("mtllib m.mtl\n"), HasSubstr("m.mtl:2: '?newmtl' is not a statement of MTL"));
  folder.write("m.mtl", "Kd 1 0 0\n");
  EXPECT_THAT(refusal("mtllib m.mtl\n"), HasSubstr("m.mtl:1: 'Kd' comes before any 'newmtl'"));
}

TEST_F(Obj, WhatItCanDoWithoutIsAWarning) {
  folder.write("cut.png", "\x89PNG\r\n");
  folder.write("m.mtl", "newmtl a\nmap_Kd none.png\nnewmtl b\nmap_Kd -s 2 2 cut.png\n");
  const Mesh mesh = load("mtllib none.mtl m.mtl\n" + kCorners + "l 1 2\nusemtl c\nf 1 2 3\n");
  EXPECT_THAT(warnings,
              ElementsAre(HasSubstr("m.obj:1: there is no file 'none.mtl'"),
                          HasSubstr("m.mtl:2: there is no file 'none.png'"),
                          HasSubstr("m.mtl:4: the texture's scale and offset are ignored"),
                          HasSubstr("the texture is left out"),
                          HasSubstr("m.obj:5: 'l' statements are skipped"),
                          HasSubstr("m.obj:6: the material 'c' is not defined")));
  EXPECT_THAT(sceneOf(mesh).triangles(), SizeIs(1));
}

TEST_F(Obj, PolygonsKeepTheirDentsWhereverTheyLie) {
  using Outline = std::vector<std::array<int, 2>>;
  Outline comb{{598, -1}, {0, -1}};
  for (int x = 0; x < 599; ++x) comb.push_back({x, x % 2 == 0 ? 2 : 0});
  const Outline dart{{0, 0}, {1, 3}, {2, 0}, {1, 9}};
  const Outline frame{{0, 0}, {3, 0}, {3, 3}, {0, 3}, {0, 0},
                      {1, 1}, {1, 2}, {2, 2}, {2, 1}, {1, 1}};
  const Outline line{{0, 0}, {1, 1}, {2, 2}, {3, 3}, {4, 4}};
  for (auto [outline, area] : {std::pair{dart, 6}, {frame, 8}, {comb, 1196}, {line, 0}}) {
    for (int round = 0; round < 6; ++round) {
      std::string text, face = "f";
      for (size_t index = 0; index < outline.size(); ++index) {
        std::array point{outline[index][0] - 50, outline[index][1] + 70, 9};
        std::ranges::rotate(point, point.begin() + round / 2);
        text += formatted("v {} {} {}\n", point[0], point[1], point[2]);
        face += formatted(" {}", index + 1);
      }
      const Mesh mesh = load(text + face);
      EXPECT_THAT(mesh.faces, SizeIs(outline.size() - 2));
      EXPECT_EQ(areaOf(mesh), area) << outline.size() << " corners, round " << round;
      std::ranges::reverse(outline.begin() + round % 2, outline.end());
    }
  }
}

TEST_F(Obj, AssimpsModelsLoadOrAreRefusedForTheirFlaw) {
  if (!std::filesystem::exists(kAssimpModels)) GTEST_SKIP() << "assimp-testmodels is not installed";
  const auto model = [&](const std::string& name) {
    return loadObj(kAssimpModels + name + ".obj", warnings);
  };
  for (const char* name : {"box", "box_mat_with_spaces", "box_without_lineending", "cube_usemtl",
                           "cube_with_vertexcolors"}) {
    EXPECT_NEAR(areaOf(model(std::string("OBJ/") + name)), 6, 1e-5) << name;
  }
  EXPECT_THAT(refusalOf([&] { model("OBJ/box_UTF16BE"); }), HasSubstr("save it as UTF-8"));
  const Mesh spider = model("OBJ/spider");
  EXPECT_THAT(spider.faces, SizeIs(1368));
  EXPECT_THAT(spider.textures, SizeIs(5));
  EXPECT_THAT(refusalOf([&] { model("invalid/malformed"); }), HasSubstr("there is no vertex"));
  EXPECT_THAT(refusalOf([&] { model("OBJ/point_cloud"); }), HasSubstr("has no faces"));
  EXPECT_THAT(refusalOf([&] { model("OBJ/number_formats"); }), HasSubstr(":11: '3.1+e2' is not"));
}

TEST_F(Obj, InstancesArePlacedAndWrongIndicesRefused) {
  Scene scene = sceneOf(load(kCorners + "f 1 2 3"));
  scene.instances.push_back({0, Transform::placing({10, 0, 0}, 90, 2)});
  EXPECT_LT(length(scene.triangles().at(1).b - Vec3<>{10, 0, -2}), 1e-5F);
  EXPECT_EQ(scene.bounds().high.y, 2);

  const auto refusalAfter = [&](const std::function<void(Scene&)>& damage) {
    Scene copy = scene;
    damage(copy);
    return refusalOf([&] { copy.triangles(); });
  };
  EXPECT_THAT(refusalAfter([](Scene& copy) { copy.instances[1].mesh = 1; }), HasSubstr("mesh 1"));
  EXPECT_THAT(refusalAfter([](Scene& copy) { copy.meshes[0].faces[0].corners[2] = 3; }),
              HasSubstr("face 0 of mesh 0 names a vertex"));
  EXPECT_THAT(refusalAfter([](Scene& copy) { copy.meshes[0].faces[0].material = 1; }),
              HasSubstr("names a material"));
  EXPECT_THAT(refusalAfter([](Scene& copy) { copy.meshes[0].materials[0].texture = 0; }),
              HasSubstr("names a texture"));
  EXPECT_THAT(refusalAfter([](Scene& copy) { copy.meshes[0].textures = {{2, 2, {{}}}}; }),
              HasSubstr("do not fit its size"));
}

}  // namespace
}  // namespace twofold::rays::test
