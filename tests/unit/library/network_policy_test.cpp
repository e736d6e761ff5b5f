#include "wherry/network_policy.h"

#include <rapidcheck.h>

#include "expect.h"
#include "options/options.h"
#include "sys/text.h"
#include "wherry/host_patterns.h"

namespace wherry {
namespace {

using Status = Lookup::Status;

IpAddress address(const char* written) { return parse_address(written).value(); }

Options allowing(const char* hosts) { return parse_library_options(text("allowed_hosts = [{}]", hosts)); }

TEST(NetworkPolicy, AllowsEverythingByDefaultAndNothingWhenOff) {
  NetworkPolicy open{Options()};
  EXPECT_TRUE(open.may_connect({}, address("192.0.2.1"), 80));
  NetworkPolicy off(parse_library_options("network = false\nallowed_hosts = ['0.0.0.0/0']"));
  EXPECT_FALSE(off.may_connect({}, address("192.0.2.1"), 80));
  EXPECT_EQ(off.look_up("localhost").status, Status::Denied);
}

TEST(NetworkPolicy, MatchesRangesByFamilyAndPort) {
  const NetworkPolicy policy(allowing("'192.0.2.0/25:443', '::/0'"));
  EXPECT_TRUE(policy.may_connect({}, address("192.0.2.127"), 443));
  EXPECT_TRUE(policy.may_connect({}, address("::ffff:192.0.2.1"), 443));
  EXPECT_FALSE(policy.may_connect({}, address("192.0.2.128"), 443));
  EXPECT_FALSE(policy.may_connect({}, address("192.0.2.1"), 80));
  EXPECT_TRUE(policy.may_connect({}, address("2001:db8::1"), 80));
}

TEST(NetworkPolicy, MatchesNamesHoweverTheyAreSpelled) {
  const NetworkPolicy policy(allowing("'*.Example.com.', 'api.test:443'"));
  const IpAddress any = address("192.0.2.1");
  EXPECT_TRUE(policy.may_connect("A.b.example.COM.", any, 80));
  EXPECT_TRUE(policy.may_connect("api.test", any, 443));
  EXPECT_FALSE(policy.may_connect("api.test", any, 80));
  EXPECT_FALSE(policy.may_connect("example.com", any, 80));
  EXPECT_FALSE(policy.may_connect("badexample.com", any, 80));
  EXPECT_FALSE(policy.may_connect(std::string_view("other.test\0.example.com", 23), any, 80));
}

TEST(NetworkPolicy, LetsASocketUseWhatAnAllowedNameResolvedTo) {
  NetworkPolicy policy(allowing("'localhost:80'"));
  EXPECT_FALSE(policy.may_connect({}, address("127.0.0.1"), 80));
  EXPECT_EQ(policy.look_up("other.test").status, Status::Denied);
  EXPECT_THAT(policy.look_up("127.0.0.1").addresses, testing::ElementsAre(address("127.0.0.1")));
  EXPECT_FALSE(policy.may_connect({}, address("127.0.0.1"), 80));

  EXPECT_THAT(policy.look_up("localhost").addresses, testing::Contains(address("127.0.0.1")));
  EXPECT_TRUE(policy.may_connect({}, address("127.0.0.1"), 80));
  EXPECT_FALSE(policy.may_connect({}, address("127.0.0.1"), 81));
}

TEST(NetworkPolicy, ARangeThatAPodMayChooseAllowsNoAddressBeyondTheNodes) {
  const auto any_address = [] {
    return parse_address(*rc::gen::element<std::string>("::", "::1", "0.0.0.0", "10.0.0.1", "10.128.0.0", "::fffe:0:0",
                                                        "255.255.255.255", "2001:db8::1"))
        .value();
  };
  const auto any_range = [&] {
    return HostPattern{
        {}, {}, AddressRange{any_address(), *rc::gen::element(0U, 64U, 90U, 95U, 96U, 104U, 105U, 128U)}};
  };
  const auto allows = [](const HostPattern& pattern, const IpAddress& target) {
    Options options;
    options.allowed_hosts = {{pattern}};
    return NetworkPolicy(options).may_connect({}, target, 80);
  };
  EXPECT_TRUE(rc::check([&] {
    for (int attempt = 0; attempt < 50; ++attempt) {
      const HostPattern node = any_range();
      const HostPattern pod = any_range();
      const IpAddress target = any_address();
      RC_ASSERT(!covers(node, pod) || !allows(pod, target) || allows(node, target));
    }
  }));
}

}  // namespace
}  // namespace wherry
