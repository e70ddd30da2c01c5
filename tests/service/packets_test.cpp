// The packet example: its readers, its classifier, the program and the benchmark.
#include <gmock/gmock.h>

#include "packets/classifier.h"
#include "packets/read_frame.h"
#include "packets/read_rules.h"
#include "packets/replay.h"
#include "packets/traffic.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/subprocess.h"

namespace twofold::packets {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* kWeb = "@10.1.0.0/16\t192.0.2.80/32\t0 : 65535\t80 : 443\t0x06/0xFF";
const Rule kWebRule{{0x0a010000, 0xffff0000}, {0xc0000250, 0xffffffff}, {}, {80, 443}, {6, 0xff}};

TEST(Rules, ReadAlikeHoweverTheyWereSaved) {
  for (const std::string& text :
       {kWeb + "\t0x0000/0x0000\t\n"s, "\xEF\xBB\xBF# web\r\n\r\n"s + kWeb + " # why\r\n",
        "\r"s + kWeb + "\r", " @10.1.2.3/16 192.0.2.80/32 0:65535 80:443 6/255"s}) {
    const RuleFile file = parseRules(text, "f");
    EXPECT_THAT(file.rules, ElementsAre(kWebRule)) << text;
    EXPECT_EQ(file.rulesWithFlags, 0);
  }
  EXPECT_EQ(parseRules(kWeb + " 0x1000/0x1000"s, "f").rulesWithFlags, 1);
}

TEST(Rules, ErrorsNameThePlaceAndCause) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "f holds no rules"},
      {kWeb + "\r\n\r\n10.0.0.0/8"s,
       "f:3:1: expected '@' at the start of a rule, but found '10.0.0.0/8'"},
      {"@10.256.0.0/8", "f:1:5: the source IPv4 address's part 2 is 256, but can be at most 255"},
      {"@2001:db8::/32", "f:1:2: the source IPv4 address's part 1 is 2001"},
      {"@10.0.0/8", "f:1:8: expected '.' in the source IPv4 prefix, but found '/8'"},
      {"@0.0.0.0/0 0.0.0.0/33", "f:1:20: the destination prefix's length is 33"},
      {"@0.0.0.0/0 0.0.0.0/0 9 : 8", "f:1:22: the source ports 9 : 8 run backwards"},
      {"@0.0.0.0/0 0.0.0.0/0 -1 : 8", "f:1:22: expected the lowest source port, but found '-1'"},
      {"@0.0.0.0/0 0.0.0.0/0 0 : 99999999999", "f:1:26: the highest source port is 99999999999"},
      {"@0.0.0.0/0 0.0.0.0/0 0 : 1 0 : 1",
       "f:1:33: expected the protocol, but found the end of the line"},
      {kWeb + " 0/0 drop"s, "expected the end of the rule, but found 'drop'"}};
  for (const auto& [text, message] : cases)
    EXPECT_THAT([&] { parseRules(text, "f"); }, ThrowsMessage<UsageError>(HasSubstr(message)));
}

/// From 10.1.2.3, port 4660, to 192.0.2.80, port 443.
std::string ipv4(char protocol = 6, const std::string& options = "", char fragment = 0) {
  return static_cast<char>(0x45 + options.size() / 4) + "\0\0\x40\0\0\0"s + fragment + '\x40' +
         protocol + "\0\0\x0a\x01\x02\x03\xc0\0\x02\x50"s + options + "\x12\x34\x01\xbb";
}

std::string ethernet(const std::string& payload, const std::string& type = "\x08\0"s) {
  return std::string(12, 'm') + type + payload;
}

using Parsed = std::variant<Packet, std::string_view>;

Parsed parse(Link link, const std::string& frame) {
  return parseFrame(link, std::vector<uint8_t>(frame.begin(), frame.end()));
}

TEST(Frames, GiveTheirTupleOnEveryLinkAndNothingOnceCutShort) {
  const std::pair<Link, std::string> frames[] = {
      {Link::Ethernet, ethernet(ipv4())},
      {Link::Ethernet, ethernet(ipv4(6, "opts"), "\x88\xa8vv\x81\0vv\x08\0"s)},
      {Link::RawIp, ipv4()},
      {Link::Loopback, "\2\0\0\0"s + ipv4()},
      {Link::Loopback, "\0\0\0\2"s + ipv4()},
      {Link::LinuxCooked, "cc" + ethernet(ipv4())},
      {Link::LinuxCooked2, "\x08\0"s + std::string(18, 'c') + ipv4()}};
  for (const auto& [link, frame] : frames) {
    EXPECT_EQ(parse(link, frame), Parsed(Packet{0x0a010203, 0xc0000250, 4660, 443, 6}));
    for (size_t size = 0; size < frame.size(); ++size)
      EXPECT_EQ(parse(link, frame.substr(0, size)), Parsed("cut short within the headers")) << size;
  }
  EXPECT_EQ(parse(Link::RawIp, ipv4(1)), Parsed(Packet{0x0a010203, 0xc0000250, 0, 0, 1}));
  EXPECT_EQ(parse(Link::RawIp, ipv4(17, "", 9)), Parsed(Packet{0x0a010203, 0xc0000250, 0, 0, 17}));
  EXPECT_EQ(parse(Link::Ethernet, ethernet(ipv4(), "\x86\xdd")), Parsed("not IPv4"));
  EXPECT_EQ(parse(Link::RawIp, "\x44" + ipv4().substr(1)), Parsed("a damaged IPv4 header"));
}

TEST(Traffic, HasTheRatesOfItsPattern) {
  const auto shareOfPeak = [](Pattern pattern, int64_t fromMs, int64_t toMs) {
    const std::vector<int64_t> times = generateArrivals(pattern, 2e5, 1, 1);
    EXPECT_TRUE(std::ranges::is_sorted(times));
    const auto count = std::ranges::lower_bound(times, toMs * 1'000'000) -
                       std::ranges::lower_bound(times, fromMs * 1'000'000);
    return static_cast<double>(count) / static_cast<double>(200 * (toMs - fromMs));
  };
  EXPECT_NEAR(shareOfPeak(Pattern::Steady, 0, 100), 1, 0.05);
  EXPECT_NEAR(shareOfPeak(Pattern::Ramp, 0, 100), 0.19, 0.03);
  EXPECT_NEAR(shareOfPeak(Pattern::Ramp, 450, 550), 0.955, 0.05);
  EXPECT_NEAR(shareOfPeak(Pattern::Bursts, 20, 30), 1, 0.1);
  EXPECT_NEAR(shareOfPeak(Pattern::Bursts, 30, 70), 0.1, 0.03);
}

class Packets : public testing::Test {
 protected:
  void SetUp() override {
    try {
      session.emplace(Options{.scheme = Scheme::None});
    } catch (const UsageError& absent) {
      GTEST_SKIP() << absent.what();
    }
  }

  std::optional<Session> session;
};

TEST_F(Packets, TheClassifierAgreesWithThePlainOneAndDropsAreAccountedFor) {
  // More than one word of blocks.
  const std::vector<Rule> rules = generateRules(9000, 3);
  const std::vector<Packet> packets = generatePackets(rules, 1500, 4);
  const std::vector<int32_t> expected = classifyOnHost(rules, packets);
  EXPECT_THAT(expected, AllOf(testing::Contains(kNoRule), testing::Contains(testing::Gt(8192))));
  const std::vector<int64_t> atOnce(packets.size());
  const ItemFunction classifier = createClassifier(*session, rules);
  for (const Overload overload : {Overload::BackPressure, Overload::Drop}) {
    Service service(*session, classifier,
                    {.overload = overload, .fixedBatch = 256, .capacity = 1000});
    Outcome outcome = replay(service, std::array{Flow{{}, atOnce, packets}}).front();
    std::vector<int32_t> wanted = expected;
    if (overload == Overload::Drop) std::fill(wanted.begin() + 1000, wanted.end(), kLost);
    EXPECT_EQ(outcome.rules, wanted);
    EXPECT_EQ(outcome.lost, std::ranges::count(wanted, kLost));
    EXPECT_EQ(outcome.lost, service.status().normal.dropped);
    EXPECT_EQ(firstDifference(outcome, expected), std::nullopt);
    ++outcome.rules[17];
    EXPECT_EQ(firstDifference(outcome, expected), 17);
  }
}

std::string littleEndian(std::initializer_list<uint32_t> words) {
  std::string bytes;
  for (const uint32_t word : words) {
    for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(word >> shift);
  }
  return bytes;
}

std::string captureOf(const std::vector<std::string>& frames, uint32_t link = 1,
                      uint32_t gapSeconds = 0) {
  std::string file = littleEndian({0xa1b2c3d4, 0x00040002, 0, 0, 65535, link});
  uint32_t index = 0;
  for (const std::string& frame : frames) {
    const auto size = static_cast<uint32_t>(frame.size());
    file += littleEndian({index * gapSeconds, index * 50, size, size}) + frame;
    ++index;
  }
  return file;
}

class Program : public Packets {
 protected:
  void SetUp() override {
    if (!exists(installedFile("bin/twofold").replace_filename("classify-packets")))
      GTEST_SKIP() << "the example needs libpcap";
    Packets::SetUp();
  }

  SubprocessResult runOn(const std::string& capture, std::vector<std::string> more = {}) const {
    replaceFile(directory.path() / "rules", rules);
    replaceFile(directory.path() / "c.pcap", capture);
    more.insert(more.begin(),
                {installedFile("bin/classify-packets"), "--rules", directory.path() / "rules",
                 "--capture", directory.path() / "c.pcap"});
    return run({more});
  }

  TemporaryDirectory directory;
  std::string rules = kWeb + "\n@0.0.0.0/0 0.0.0.0/0 0:0 0:0 1/255\n"s;
  const std::vector<std::string> frames{ethernet(ipv4(1)), ethernet("arp", "\x08\x06"),
                                        ethernet(ipv4()), ethernet(ipv4(17))};
};

TEST_F(Program, ClassifiesACapture) {
  const std::string results = directory.path() / "results";
  const SubprocessResult result =
      runOn(captureOf(frames), {"--urgent-port", "443", "--capacity", "32", "--results", results});
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(readFile(results), "1 2\n3 1\n4 none\n");
  EXPECT_THAT(result.output,
              AllOf(testing::ContainsRegex("high +2 +0 "), HasSubstr("unprotected")));
  EXPECT_THAT(result.errors, HasSubstr("left out 1 frame, first frame 2: not IPv4"));
}

TEST_F(Program, LeavesTcpFlagsOutOnlyIfItIsTold) {
  rules = kWeb + " 0x1000/0x1000\n"s;
  const SubprocessResult refused = runOn(captureOf(frames));
  EXPECT_EQ(refused.status, 125);
  EXPECT_THAT(refused.errors, HasSubstr("the TCP flags of 1 rule cannot be matched"));
  EXPECT_EQ(runOn(captureOf(frames), {"--ignore-flags"}).status, 0);
}

TEST_F(Program, DoesNotWriteItsResultsOverAnInput) {
  for (const char* input : {"rules", "./c.pcap"}) {
    const SubprocessResult result =
        runOn(captureOf(frames), {"--results", directory.path() / input});
    EXPECT_EQ(result.status, 125);
    EXPECT_THAT(result.errors, HasSubstr("would overwrite the input"));
    EXPECT_THAT(readFile(directory.path() / "rules"), testing::StartsWith("@"));
    EXPECT_EQ(readFile(directory.path() / "c.pcap"), captureOf(frames));
  }
}

TEST_F(Program, SaysWhatIsWrongWithACapture) {
  const std::string whole = captureOf(frames);
  const std::pair<std::string, const char*> cases[] = {
      {"This is no capture, but it is long enough.", "c.pcap as a capture: unknown file format"},
      {whole.substr(0, whole.size() - 1), "c.pcap: frame 4: truncated"},
      {captureOf(frames, 105), "c.pcap: its link type is 802.11"},
      {captureOf({frames[1]}), "c.pcap holds no IPv4 packets"},
      {captureOf(frames, 1, 2000), "would take 6000 s to replay"}};
  for (const auto& [capture, message] : cases) {
    const SubprocessResult result = runOn(capture);
    EXPECT_EQ(result.status, 125);
    EXPECT_THAT(result.errors, HasSubstr(message));
  }
}

}  // namespace
}  // namespace twofold::packets
