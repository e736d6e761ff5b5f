#include "spin/outbound_hosts.h"

#include "library/expect.h"
#include "spin/permits.h"
#include "wherry/host_patterns.h"

namespace wherry::spin {
namespace {

using bridge::SocketUse;
using bridge::Way;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

bool allows(const std::string& entry, std::string_view scheme, std::string_view host, std::uint16_t port) {
  return OutboundHosts("c", {entry}).allows(scheme, host, port);
}

TEST(OutboundHosts, SchemeHostAndPortMustAllFit) {
  EXPECT_TRUE(allows("https://Example.com/", "https", "example.COM", 443));
  EXPECT_FALSE(allows("https://example.com", "http", "example.com", 443));
  EXPECT_FALSE(allows("https://example.com", "https", "example.com", 444));
  EXPECT_FALSE(allows("https://example.com", "https", "a.example.com", 443));
  EXPECT_TRUE(allows(" redis://cache ", "redis", "cache", 6379));
  EXPECT_TRUE(allows("postgres://db:", "postgres", "db", 5432));
  EXPECT_FALSE(OutboundHosts("c", {"", "https://"}).allows("https", "example.com", 443));
}

TEST(OutboundHosts, WildcardsAndRanges) {
  EXPECT_TRUE(allows("*://*:*", "tcp", "::1", 65535));
  EXPECT_TRUE(allows("https://*.example.com", "https", "a.b.example.com", 443));
  EXPECT_FALSE(allows("https://*.example.com", "https", "example.com", 443));
  EXPECT_FALSE(allows("https://*.example.com", "https", "badexample.com", 443));
  EXPECT_TRUE(allows("*://10.0.0.0/8:80..90", "tcp", "10.1.2.3", 89));
  EXPECT_FALSE(allows("*://10.0.0.0/8:80..90", "tcp", "10.1.2.3", 90));
  EXPECT_FALSE(allows("*://10.0.0.0/8:*", "tcp", "10.example.com", 80));
  EXPECT_TRUE(allows("http://fd00::/8", "http", "fd00::1", 80));
  EXPECT_TRUE(allows("*://fd00::/8:8080", "http", "fd00::1", 8080));
  EXPECT_TRUE(allows("http://[::1]:81", "http", "::1", 81));
  EXPECT_FALSE(allows("http://self", "http", "self", 80));
}

TEST(OutboundHosts, AMalformedEntryIsNamedByItsPlace) {
  for (const std::string entry : {"*", "secret.com", "http://secret/path", "http://a*secret", "tcp://secret",
                                  "http://secret:65536", "{a,b}://secret:1", "http://user:secret@host"}) {
    EXPECT_THAT([&] { OutboundHosts("api", {"http://fine", entry}); },
                testing::ThrowsMessage<Error>(AllOf(HasSubstr("entry 2"), HasSubstr("api"), Not(HasSubstr("secret")))))
        << entry;
  }
}

Way way_of(const std::string& entry, std::string_view host) {
  return Permits(OutboundHosts("c", {entry}), {"front", "back"}).for_call(false, host, 80).way;
}

TEST(Permits, CallsWithinTheAppNeverLeaveIt) {
  EXPECT_EQ(way_of("http://back.spin.internal", "back.spin.internal"), Way::Handler);
  EXPECT_EQ(way_of("http://back.spin.internal", "front.spin.internal"), Way::Denied);
  EXPECT_EQ(way_of("http://*.spin.internal", "Front.spin.internal."), Way::Handler);
  EXPECT_EQ(way_of("*://*:*", "nobody.spin.internal"), Way::Denied);
  EXPECT_EQ(way_of("*://*:*", "example.com"), Way::Network);
  EXPECT_EQ(way_of("http://self", ""), Way::OwnRoutes);
  EXPECT_EQ(way_of("https://self", "self.alt"), Way::OwnRoutes);
  EXPECT_EQ(way_of("http://*.spin.internal", ""), Way::Denied);
}

TEST(Permits, SocketsNeedTheirOwnSchemeAndNeverListen) {
  const OutboundHosts hosts("c", {"tcp://10.0.0.1:7", "http://10.0.0.2:7"});
  const std::vector<std::string> ids;
  const auto allowed = [&](SocketUse use, const char* address) {
    return Permits(hosts, ids).allows_socket(use, parse_address(address).value(), 7);
  };
  EXPECT_TRUE(allowed(SocketUse::TcpConnect, "10.0.0.1"));
  EXPECT_FALSE(allowed(SocketUse::TcpConnect, "10.0.0.2"));
  EXPECT_FALSE(allowed(SocketUse::UdpSend, "10.0.0.1"));
  EXPECT_FALSE(allowed(SocketUse::TcpListen, "10.0.0.1"));
}

}  // namespace
}  // namespace wherry::spin
