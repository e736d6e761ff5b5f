#include "options/options.h"

#include "expect.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

constexpr Option<std::uint32_t> kWorkers{"workers", 0, PodMay::Lower};
constexpr Option<bool> kColour{"colour", true, PodMay::TurnOff};
constexpr Option<ByteSize> kBuffer{"buffer", {1024}, PodMay::Set};
const Option<std::string> kMotto{"motto", "none"};
const Option<Paths> kOthers{"others"};

const EngineInfo kEngine{
    .name = "mine", .version = "1", .options = {kWorkers, kColour, kBuffer, kMotto}, .ignored_options = {kOthers}};

Options parse_options(std::string_view toml, const Annotations& annotations = {}) {
  return wherry::parse_options(kEngine, toml, annotations);
}

Options narrowed(const char* node, const std::string& key, const char* value) {
  return parse_options(node, {{"wherry/" + key, value}});
}

TEST(Options, ReadEachKindOfValue) {
  const Options options = parse_options(R"(
    preopens = ["/data/:ro", "/tmp"]
    network = false
    allowed_hosts = ["Example.com:443", "[::1]:80", "10.0.0.0/8"]
    disabled_proposals = ["gc"]
    cache_size = "1.5GiB"
    compile_memory = 1000
    compile_timeout = "90s"
    SystemdCgroup = true
    log_level = "debug")");
  EXPECT_THAT(options.preopens, ElementsAre(Preopen{"/data", true}, Preopen{"/tmp", false}));
  EXPECT_FALSE(options.network);
  const auto& hosts = options.allowed_hosts.value();
  EXPECT_EQ(hosts.at(0).host, "example.com");
  EXPECT_EQ(hosts.at(0).port, 443);
  EXPECT_EQ(hosts.at(1).host, "::1");
  EXPECT_EQ(hosts.at(2).port, std::nullopt);
  EXPECT_FALSE(options.enabled(Proposal::Gc));
  EXPECT_TRUE(options.enabled(Proposal::Simd));
  EXPECT_EQ(options.cache_size.bytes, 1'610'612'736U);
  EXPECT_EQ(options.compile_memory.bytes, 1000U);
  EXPECT_EQ(options.compile_timeout, 90s);
  EXPECT_TRUE(options.systemd_cgroup);
  EXPECT_EQ(options.log_level, LogLevel::Debug);
}

TEST(Options, ReadTheSameHoweverTheFileWasSaved) {
  for (const char* file :
       {"\xEF\xBB\xBFnetwork = false\r\ncache_dir = \"/c\"\r\n",
        "# note\n'cache_dir'='/c' # why\n\"network\" = \"false\"", "\tcache_dir = '''/c/'''\n\n\nnetwork = false"}) {
    EXPECT_FALSE(parse_options(file).network) << file;
    EXPECT_EQ(parse_options(file).cache_dir, "/c") << file;
  }
}

TEST(Options, NameWhatIsWrong) {
  EXPECT_REFUSED(parse_options("netwrok = true"), "\"netwrok\": there is no such option");
  EXPECT_REFUSED(parse_options("network = 'off'"), "\"network\": \"off\" is neither");
  EXPECT_REFUSED(parse_options("cache_size = '4 bananas'"), "\"4 bananas\" is not a size");
  EXPECT_REFUSED(parse_options("compile_timeout = 30"), "is not a time");
  EXPECT_REFUSED(parse_options("compile_jobs = 0"), "1 or more");
  EXPECT_REFUSED(parse_options("preopens = '/'"), "takes a list");
  EXPECT_REFUSED(parse_options("allowed_hosts = ['https://example.com']"), "is not a host");
  EXPECT_REFUSED(parse_options("\nnetwork = "), "line 2");
  for (const char* foreign : {"café = 1", "network = trueé", "qn\uFED4"}) {
    EXPECT_REFUSED(parse_options(foreign), "not valid TOML");
  }
}

TEST(Options, OfAnEngineHaveItsTypesAndDefaults) {
  const Options options = parse_options("motto = 'ahoy'\nworkers = 8\nothers = ['/a']",
                                        {{"wherry/workers", "3"}, {"wherry/colour", "false"}});
  EXPECT_EQ(options.get(kMotto), "ahoy");
  EXPECT_EQ(options.get(kWorkers), 3U);
  EXPECT_FALSE(options.get(kColour));
  EXPECT_EQ(options.get(kBuffer).bytes, 1024U);
  EXPECT_EQ(narrowed("buffer = 1", "buffer", "2KiB").get(kBuffer).bytes, 2048U);
  EXPECT_REFUSED(parse_options("buffer = 'big'"), "\"buffer\": \"big\" is not a size");
  EXPECT_REFUSED(parse_options("nothing = 1"), "workers, colour, buffer, motto");
  EXPECT_FALSE(parse_library_options("motto = 1\nnetwork = false").network);
}

TEST(Options, ThatLimitTheNodesNetworkForbidNativeCodeUnlessItIsAllowed) {
  EXPECT_TRUE(parse_options("").allow_native);
  EXPECT_FALSE(parse_options("network = false").allow_native);
  EXPECT_FALSE(parse_options("allowed_hosts = ['a.b']").allow_native);
  EXPECT_TRUE(parse_options("allowed_hosts = ['a.b']\nallow_native = true").allow_native);
  EXPECT_TRUE(narrowed("", "network", "false").allow_native);
}

TEST(Options, ThatAnEngineWouldIgnoreAreRefused) {
  require_enforced(kEngine, parse_options(""));
  EXPECT_REFUSED(require_enforced(kEngine, parse_options("preopens = ['/:ro']")), "preopens is set");
  EXPECT_REFUSED(require_enforced(kEngine, parse_options("network = false")), "mine cannot enforce");
  EXPECT_REFUSED(require_enforced(kEngine, parse_options("allowed_hosts = []")), "allowed_hosts is set");
  const EngineInfo offline{.name = "offline", .version = "1", .enforces = {.network = true}};
  require_enforced(offline, parse_options("network = false\nallowed_hosts = []"));
}

TEST(Annotations, Narrow) {
  EXPECT_FALSE(narrowed("", "network", "false").network);
  EXPECT_TRUE(narrowed("", "wait_for_compile", "true").wait_for_compile);
  EXPECT_FALSE(narrowed("", "wait_for_compile", "false").wait_for_compile);
  EXPECT_TRUE(narrowed("wait_for_compile = true", "wait_for_compile", "true").wait_for_compile);
  EXPECT_THAT(narrowed("", "preopens", "/a, /b:ro").preopens, ElementsAre(Preopen{"/a", false}, Preopen{"/b", true}));
  EXPECT_EQ(narrowed("allowed_hosts = ['*.a.b', '10.0.0.0/8']", "allowed_hosts", "x.a.b:1,10.1.0.0/16")
                .allowed_hosts.value()
                .size(),
            2U);
  EXPECT_THAT(narrowed("disabled_proposals = ['gc']", "disabled_proposals", "simd").disabled_proposals,
              ElementsAre(Proposal::Simd, Proposal::Gc));
}

TEST(Annotations, NeverWiden) {
  const char* more = "more than the node allows";
  EXPECT_REFUSED(narrowed("network = false", "network", "true"), more);
  EXPECT_REFUSED(narrowed("allow_native = false", "allow_native", "true"), more);
  EXPECT_REFUSED(narrowed("wait_for_compile = true", "wait_for_compile", "false"), more);
  EXPECT_REFUSED(narrowed("preopens = ['/:ro']", "preopens", "/data"), more);
  EXPECT_REFUSED(narrowed("preopens = ['/data']", "preopens", "/data/link"), more);
  EXPECT_REFUSED(narrowed("preopens = ['/', '/etc:ro']", "preopens", "/"), more);
  EXPECT_REFUSED(narrowed("preopens = ['/', '/etc:ro']", "preopens", "/etc/ssl"), more);
  EXPECT_REFUSED(narrowed("allowed_hosts = ['*.a.b']", "allowed_hosts", "evila.b"), more);
  EXPECT_REFUSED(narrowed("allowed_hosts = ['a.b:443']", "allowed_hosts", "a.b"), more);
  EXPECT_REFUSED(narrowed("allowed_hosts = ['10.0.0.0/8']", "allowed_hosts", "10.0.0.0/7"), more);
  EXPECT_REFUSED(narrowed("workers = 4", "workers", "0"), more);
  EXPECT_REFUSED(narrowed("workers = 4", "workers", "5"), more);
  EXPECT_REFUSED(narrowed("colour = false", "colour", "true"), more);
  EXPECT_REFUSED(narrowed("", "motto", "mine"), "only the node");
  EXPECT_REFUSED(narrowed("allowed_hosts = ['::/0']", "allowed_hosts", "::ffff:0:0/96"), more);
  EXPECT_REFUSED(narrowed("allowed_hosts = ['::/0']", "allowed_hosts", "[::ffff:10.0.0.1]:80"), more);
  EXPECT_REFUSED(narrowed("network = false", "allow_native", "true"), more);
  EXPECT_REFUSED(narrowed("", "cache_dir", "/etc"), "only the node");
}

}  // namespace
}  // namespace wherry
