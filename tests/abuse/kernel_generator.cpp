#include "abuse/kernel_generator.h"

#include <algorithm>
#include <map>
#include <random>
#include <utility>

#include "support/text.h"

namespace twofold::test {
namespace {

// A seed gets about half of the features, because some faults show only where another is absent.
enum Need : uint16_t {
  Branches = 1 << 0,
  Loops = 1 << 1,
  Jumps = 1 << 2,
  Barriers = 1 << 3,
  Aliases = 1 << 4,
  Atomics = 1 << 5,
  Vectors = 1 << 6,
  Structures = 1 << 7,
  PrivateArrays = 1 << 8,
  Floats = 1 << 9,
  Returns = 1 << 10,
  Warps = 1 << 11,
  AllFeatures = (1 << 12) - 1,
  // These describe the place in the kernel.
  MayReturn = 1 << 12,
  InLoop = 1 << 13,
  TileIsStable = 1 << 14,
  NoneReturned = 1 << 15,
};

/// In the text, $name is a symbol, and @ a number that is new for each use of the rule.
struct Rule {
  std::string_view text;
  unsigned needs = 0;
};

// A work-item writes only its own rows. It reads those of others only between two barriers, which
// stand in a $step: a statement that all items of a group reach together.
const std::map<std::string_view, std::vector<Rule>> kGrammar{
    {"var", {{"v0"}, {"v1"}, {"v2"}, {"v3"}}},
    {"column", {{"0"}, {"1"}, {"2"}, {"5"}, {"($var & 7)"}, {"($var >> 29)"}}},
    {"lane", {{"x"}, {"y"}, {"z"}, {"w"}}},
    {"uniform", {{"group"}, {"number"}, {"(group + number)"}, {"(in[group] >> 7)"}}},
    {"rows", {{"data"}, {"data"}, {"alias", Aliases}}},
    {"value",
     {{"$var"},
      {"$var"},
      {"$var"},
      {"$constant"},
      {"item"},
      {"$uniform"},
      {"in[own + $column]"},
      {"$rows[own + $column]"},
      {"in[$value % (items * 8)]"},
      {"($value + $value)"},
      {"($value - $value)"},
      {"($value * ($value | 1))"},
      {"($value ^ $value)"},
      {"($value << ($value & 31))"},
      {"(uint)((int)$value >> ($value & 31))"},
      {"($value / ($value % 251 + 1))"},
      {"(uint)((int)$value % (int)($value % 251 + 1))"},
      {"(uint)(signed char)$value"},
      {"(uint)((ulong)$value * $value >> 27)"},
      {"min($value, $value)"},
      {"(uint)popcount($value)"},
      {"mul_hi($value, $value)"},
      {"($test ? $value : $value)", Branches},
      {"((uint)$test + $value)"},
      {"quad.$lane", Vectors},
      {"((GLOBAL uchar*)($rows + own))[$var & 31] * 77u", Vectors},
      {"(uint)(cells[item].wide >> 19)", Structures},
      {"(uint)(cell.middle + cell.low)", Structures},
      {"stack[$column]", PrivateArrays},
      {"as_uint(real)", Floats},
      {"tile[$var % size]", TileIsStable},
      {"scratch[size - 1 - local_id]", TileIsStable}}},
    {"test",
     {{"(($value & 4) == 0)"},
      {"($value < $value)"},
      {"((int)$value < 0)"},
      {"(local_id == 0)"},
      {"(local_id < size / 2)"},
      {"(item % 3 != 1)"},
      {"($uniform % 2 == 0)"},
      {"($test && $test)"},
      {"($test || !$test)"}}},
    {"statement",
     {{"$var += $value;"},
      {"$var = $var * 33 ^ $value;"},
      {"{ uint t@ = v0; v0 = v1; v1 = $var; v2 ^= t@; }"},
      {"out[own + $column] = $value;"},
      {"$rows[own + $column] = $value;"},
      {"$rows[own + $column] += $value;"},
      {"{ uint t@ = exchange($rows + own + $column, $value); $var ^= t@; }"},
      {"if $test $block", Branches},
      {"if $test $block else $block", Branches},
      {"switch ($value % 6) { case 0: $block case 1: $block break; case 4: break; default: $block "
       "}",
       Branches},
      {"for (uint i@ = 0, n@ = $value % 4; i@ < n@; ++i@) { $var += i@; $loopBlock }", Loops},
      {"for (uint i@ = 0; i@ < 3; ++i@) { out[own + i@] = $value; $loopBlock }", Loops},
      {"{ uint n@ = 3; do $loopBlock while (--n@ != 0 && $test); }", Loops},
      {"for (GLOBAL uint *p@ = $rows + own, *e@ = p@ + 6; p@ < e@; p@ += 2) *p@ ^= $value;", Loops},
      {"if $test break;", InLoop},
      {"if $test continue;", InLoop},
      {"{ if $test goto past@; $block if $test goto past@; $block past@:; }", Jumps},
      {"{ uint n@ = $value % 3; if $test goto inside@; again@: $block inside@: $block "
       "if (n@-- != 0) goto again@; }",
       Jumps | Loops},
      {"if ($value % 5 == 1) { out[own + 6] = $value; return; }", Returns | MayReturn},
      {"($test ? data : alias)[own + $column] += $var;", Aliases},
      {"($test ? out : data)[own + $column] = $value;", Aliases},
      {"{ GLOBAL uint *p@ = data + own, *q@ = alias + own; for (uint n@ = $value % 4; n@ != 0; "
       "--n@) "
       "{ p@[n@] = q@[n@ - 1] + $var; GLOBAL uint* t@ = p@; p@ = q@; q@ = t@; } }",
       Aliases | Loops},
      {"$atomic;", Atomics},
      {"quad = add(quad, ((GLOBAL const uint4*)in)[$value % (items * 2)]);", Vectors},
      {"quad = add(turn(quad), ((GLOBAL uint4*)($rows + own))[$var & 1]);", Vectors},
      {"quad.$lane ^= $value;", Vectors},
      {"((GLOBAL uint4*)(out + own))[$var & 1] = quad;", Vectors},
      {"((GLOBAL uint4*)($rows + own))[1] = QUAD($var, $value, 7, $var);", Vectors},
      {"((GLOBAL uint4*)($rows + own))->$lane = $value;", Vectors},
      {"((GLOBAL uchar*)($rows + own))[$var & 31] = (uchar)$value;", Vectors},
      {"cell = cells[item];", Structures},
      {"{ cell.low += (uchar)$value; cells[item] = cell; }", Structures},
      {"cells[item].wide += (ulong)$value << 13;", Structures},
      {"cells[item].middle = (ushort)$value;", Structures},
      {"stack[$column] += $value;", PrivateArrays},
      {"real = real * 0.37f + (float)($value & 1023);", Floats},
      {"if (real > 300.0f) cells[item].real = real = real / 3.0f - (float)($var & 63);", Floats}}},
    // Their values vary from run to run, and what they leave in the end does not.
    {"varying",
     {{"atomic_add(&bins[7], atomic_add(&bins[6], 1))"},
      {"{ uint v@ = $value, s@, o@ = bins[7]; while ((s@ = atomic_cmpxchg(&bins[7], o@, o@ + v@)) "
       "!= o@) o@ = s@; }"},
      {"$var += READS_CLOCK"}}},
    {"varyingStep",
     {{"$varying;"},
      {"{ BARRIER; scratch[local_id] = 0; uint v@ = $value; BARRIER; tile[atomic_add(&scratch[0], "
       "1)] = v@; BARRIER; v@ = 0; for (uint i@ = 0; i@ < size; ++i@) v@ += tile[i@]; BARRIER; "
       "$var += tile[local_id] = v@; BARRIER; }",
       Barriers | NoneReturned}}},
    {"step",
     {{"$statement"},
      {"$statement"},
      {"$statement"},
      {"{ tile[local_id] = $value; $block BARRIER; $tileBlock $var += tile[$var % size]; BARRIER; "
       "}",
       Barriers},
      {"{ if $test scratch[local_id] += $value; BARRIER; $tileBlock BARRIER; }", Barriers},
      {"{ BARRIER; $var ^= data[(group * size + $var % size) * 8 + $column]; BARRIER; }", Barriers},
      {"{ for (uint n@ = size / 2; n@ != 0; n@ /= 2) { if (local_id < n@) tile[local_id] += "
       "tile[local_id + n@]; BARRIER; } $var += tile[0]; BARRIER; }",
       Barriers | Loops},
      {"{ if $test atomic_add(&scratch[$var % size], $value); BARRIER; $var += scratch[local_id]; "
       "BARRIER; }",
       Barriers | Atomics},
      {"if ($uniform % 3 != 0) $groupBlock", Barriers | Branches},
      {"if ($uniform % 2 == 0) $groupBlock else $groupBlock", Barriers | Branches},
      {"for (uint i@ = 0; i@ < $uniform % 3; ++i@) $groupBlock", Barriers | Loops},
      {"if ($uniform % 4 == 3) return;", Returns},
      {"$var += __ballot_sync(~0u, $test);", Warps},
      {"$var += __shfl_xor_sync(~0u, $value, 5);", Warps | NoneReturned}}},
};

constexpr std::string_view kOpenClPrelude = R"(#define GLOBAL global
#define KERNEL kernel
#define FUNCTION
#define RESTRICT restrict
#define SHARED local
#define SCRATCH_PARAMETER , local uint* scratch
#define SCRATCH_VARIABLE
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define QUAD(x, y, z, w) (uint4)(x, y, z, w)
#define ID(what, axis, number) (uint)get_##what(number)
#define READS_CLOCK 0
#define add(a, b) ((a) + (b))
#define turn(a) (a).yzwx
)";

constexpr std::string_view kCudaPrelude = R"(#define GLOBAL
#define KERNEL extern "C" __global__
#define FUNCTION __device__ __noinline__
#define RESTRICT __restrict__
#define SHARED __shared__
#define SCRATCH_PARAMETER
#define SCRATCH_VARIABLE extern __shared__ uint scratch[];
#define BARRIER __syncthreads()
#define QUAD make_uint4
#define ID(what, axis, number) cuda_##what.axis
#define cuda_local_id threadIdx
#define cuda_local_size blockDim
#define cuda_group_id blockIdx
#define cuda_num_groups gridDim
#define as_uint __float_as_uint
#define popcount __popc
#define mul_hi __umulhi
#define atomic_add atomicAdd
#define READS_CLOCK (clock64() < 0)
#define atomic_cmpxchg atomicCAS
#define atomic_max atomicMax
#define atomic_xor atomicXor
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long long ulong;
__device__ uint4 add(uint4 a, uint4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
__device__ uint4 turn(uint4 a) { return {a.y, a.z, a.w, a.x}; }
)";

constexpr std::string_view kOpening = R"(
#define LINEAR(id, size) ((ID(id, z, 2) * ID(size, y, 1) + ID(id, y, 1)) * ID(size, x, 0) + ID(id, x, 0))
#define VOLUME(size) (ID(size, x, 0) * ID(size, y, 1) * ID(size, z, 2))
typedef struct { ulong wide; float real; ushort middle; uchar low, high; } Cell;
FUNCTION uint exchange(GLOBAL uint* place, uint value) {
  uint old = *place;
  if (old % 4 == 0) return value;
  *place = value;
  return old;
}
KERNEL void generated(GLOBAL const uint* RESTRICT in, GLOBAL uint* out, GLOBAL uint* data,
    GLOBAL uint* alias, GLOBAL Cell* cells, GLOBAL uint* bins, uint number SCRATCH_PARAMETER) {
SCRATCH_VARIABLE
SHARED uint tile[64];
const uint local_id = LINEAR(local_id, local_size), size = VOLUME(local_size);
const uint group = LINEAR(group_id, num_groups), items = size * VOLUME(num_groups);
const uint item = group * size + local_id, own = item * 8;
uint v0 = in[own], v1 = item * 2654435761u, v2 = number, v3 = ~v0 * 40503;
uint stack[8] = {v0, 1, v1, 2, 3, v3, 5, 6};
uint4 quad = QUAD(v0, v1, 3, 4);
Cell cell = {v1, 1.5f, 2, 3, 4};
float real = (float)(v0 & 255);
)";

class Generator {
 public:
  Generator(uint64_t seed, Dialect dialect) : random_(seed), dialect_(dialect) {}

  GeneratedKernel generate() {
    have_ = (random_() | (below(4) == 0 ? random_() : 0)) & AllFeatures;
    if (dialect_ == Dialect::OpenCl || below(2) == 0) have_ &= ~Warps;
    // Most of what PoCL gets wrong needs them.
    if (dialect_ == Dialect::OpenCl && below(2) == 0) have_ |= Barriers;
    // Only CUDA lets a thread return while others go on to a barrier.
    have_ |= (have_ & Returns) != 0 && (dialect_ == Dialect::Cuda || (have_ & Barriers) == 0)
                 ? MayReturn
                 : NoneReturned;
    kernel_.range = range();
    mixesAtomics_ = below(3) == 0;

    std::string& source = kernel_.statements;
    kernel_.usesAtomicResult = below(5) == 0;
    if (kernel_.usesAtomicResult) source += "atomic_add(&bins[7], atomic_add(&data[own], 1));\n";
    if ((have_ & Barriers) != 0)
      source += "tile[local_id] = v0; scratch[local_id] = v1; BARRIER;\n";
    // PoCL takes seconds for a large kernel.
    for (size_t steps = 2 + below(dialect_ == Dialect::Cuda ? 12 : 5); steps != 0; --steps)
      source += expand(kernel_.usesAtomicResult && below(2) == 0 ? "$varyingStep\n" : "$step\n");
    have_ |= MayReturn;
    source += expand("$block\nout[own + 7] = v0 + 3 * v1 + 5 * v2 + 7 * v3 + $value;\n}\n");
    kernel_.usesWarp = source.find("_sync(") != std::string::npos;
    return kernel_;
  }

 private:
  size_t below(size_t bound) { return random_() % bound; }

  Range range() {
    // The first four are whole warps.
    const std::vector<std::vector<size_t>> groups{{32}, {64},   {8, 4}, {4, 4, 2}, {1},
                                                  {5},  {7, 3}, {48},   {2, 3, 2}};
    Range range{.local = groups[below((have_ & Warps) != 0 ? 4 : groups.size())]};
    for (const size_t size : range.local)
      range.global.push_back(size * (1 + below(range.local.size() == 1 ? 9 : 3)));
    return range;
  }

  std::string expand(std::string_view text) {
    const std::string number = std::to_string(++rulesUsed_);
    std::string result;
    while (!text.empty()) {
      size_t length = 1;
      if (text[0] == '$') {
        while (length < text.size() && std::isalpha(text[length]) != 0) ++length;
        result += symbol(text.substr(1, length - 1));
      } else {
        result += text[0] == '@' ? number : std::string(1, text[0]);
      }
      text.remove_prefix(length);
    }
    return result;
  }

  std::string symbol(std::string_view name) {
    if (name == "constant") return formatted("{}u", 0x9E3779B9U >> below(32));
    if (name == "atomic") return atomic();
    if (name == "block") return block("$statement", 0);
    if (name == "loopBlock") return block("$statement", InLoop);
    if (name == "tileBlock") return block("$statement", TileIsStable);
    if (name == "groupBlock") return block("$step", 0);
    const bool isExpression = name == "value" || name == "test";
    const std::string itself = formatted("${}", name);
    const auto fits = [&](const Rule& rule) {
      const auto has = [&](std::string_view part) {
        return rule.text.find(part) != rule.text.npos;
      };
      if ((rule.needs & ~have_) != 0) return false;
      return isExpression ? expressionDepth_ < 2 || !has(itself)
                          : blockDepth_ < (dialect_ == Dialect::Cuda ? 3 : 2) || !has("lock");
    };
    const std::vector<Rule>& rules = kGrammar.at(name);
    const Rule* rule = nullptr;
    while (!rule || !fits(*rule)) rule = &rules[below(rules.size())];
    expressionDepth_ += isExpression ? 1 : 0;
    std::string text = expand(rule->text);
    expressionDepth_ -= isExpression ? 1 : 0;
    return text;
  }

  std::string block(std::string_view content, unsigned place) {
    const unsigned before = std::exchange(have_, have_ | place);
    ++blockDepth_;
    std::string text = "{\n";
    for (size_t count = 1 + below(3); count != 0; --count)
      text += std::string(2 * blockDepth_, ' ') + expand(content) + "\n";
    --blockDepth_;
    have_ = before;
    return text + std::string(2 * blockDepth_, ' ') + "}";
  }

  // Each operation keeps to its own bins, so the order does not matter.
  std::string atomic() {
    if (kernel_.usesAtomicResult && below(2) == 0) return "{ " + expand("$varying; }");
    constexpr std::array kOperations{"add", "max", "xor"};
    const size_t which = mixesAtomics_ ? below(kOperations.size()) : 0;
    kernel_.mixesAtomics |= which != 0;
    return expand(
        formatted("atomic_{}(&bins[{} + $var % 2], $value)", kOperations.at(which), 2 * which));
  }

  std::mt19937_64 random_;
  Dialect dialect_;
  GeneratedKernel kernel_;
  unsigned have_ = 0;
  bool mixesAtomics_ = false;
  size_t rulesUsed_ = 0;
  size_t expressionDepth_ = 0;
  size_t blockDepth_ = 0;
};

}  // namespace

std::string GeneratedKernel::source(Dialect dialect) const {
  return formatted("{}{}{}", dialect == Dialect::Cuda ? kCudaPrelude : kOpenClPrelude, kOpening,
                   statements);
}

GeneratedKernel generateKernel(uint64_t seed, Dialect dialect) {
  return Generator(seed, dialect).generate();
}

}  // namespace twofold::test
