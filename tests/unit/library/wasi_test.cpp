#include <rapidcheck.h>

#include <map>

#include "expect.h"
#include "sys/text.h"
#include "wasi_guest.h"

namespace wherry {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

constexpr std::uint32_t kResult = WasiGuest::kResult;
constexpr std::uint32_t kFirstPreopen = 3;
constexpr std::uint64_t kRead = 2;
constexpr std::uint64_t kWrite = 64;
constexpr std::uint32_t kAccess = 2;
constexpr std::uint32_t kFault = 21;
constexpr std::uint32_t kNotPermitted = 63;
constexpr std::uint32_t kReadOnly = 69;

// No mount protects anything here, so every refusal is the resolver's own.
class Tree : public TempFolder {
 public:
  Tree() {
    for (const char* folder : {"rw/", "rw/sub/", "rw/ro/", "ro/", "ro/sub/"}) write(folder + "file"s, "public");
    for (const char* file : {"file", "out/file", "out/sub/file"}) write(file, "secret");
    for (const std::string folder : {"rw/", "rw/sub/", "ro/"}) {
      link(folder + "up", "..");
      link(folder + "out", path + "/out");
      link(folder + "abs-ro", path + "/ro");
      link(folder + "abs-rw", path + "/rw/sub");
      link(folder + "dangling", path + "/out/new");
    }
  }

  Options options(bool with_read_only) const {
    Options given;
    given.preopens = {{path + "/rw"}};
    if (with_read_only) given.preopens.insert(given.preopens.end(), {{path + "/ro", true}, {path + "/rw/ro", true}});
    return given;
  }

  // Everything about the files beneath `folder` that a guest could change.
  std::map<std::string, std::string> state_of(const std::string& folder) const {
    std::map<std::string, std::string> state;
    const auto note = [&](const fs::path& file) {
      struct stat status{};
      ::lstat(file.c_str(), &status);
      state[file] = text("{} {} {} {}.{}", status.st_ino, status.st_size, status.st_nlink, status.st_mtim.tv_sec,
                         status.st_mtim.tv_nsec);
    };
    note(path + folder);
    for (const auto& entry : fs::recursive_directory_iterator(path + folder)) note(entry.path());
    return state;
  }
};

std::string any_path() {
  std::vector<std::string> names(*rc::gen::element(1, 1, 2, 2, 3, 4));
  for (std::string& name : names) {
    name = *rc::gen::element<std::string>("file", "file", "sub", "ro", "rw", "up", "out", "abs-ro", "abs-rw",
                                          "dangling", "new", "new", "..", ".");
  }
  return join(names, "/") + *rc::gen::element<std::string>("", "", "", "/");
}

void act(WasiGuest& guest, std::vector<std::uint32_t>& opened) {
  const std::uint32_t fd = *rc::gen::elementOf(opened);
  const std::uint32_t other = *rc::gen::elementOf(opened);
  const std::uint32_t follows = *rc::gen::element(0, 1);
  switch (*rc::gen::element(0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8)) {
    case 0:
      if (guest.call("path_open", fd, follows, any_path(), *rc::gen::element(0, 0, 1, 2, 5, 8),
                     *rc::gen::element(kRead, kRead | kWrite), 0, 0, kResult) == 0) {
        const std::uint32_t file = opened.emplace_back(guest.number());
        const std::uint32_t read = guest.buffer("      ");
        guest.call("fd_read", file, read, 1, kResult);
        RC_ASSERT(guest.contents(read, 6) != "secret");
        guest.call("fd_write", file, guest.buffer("changed"), 1, kResult);
      }
      break;
    case 1:
      guest.call("path_rename", fd, any_path(), other, any_path());
      break;
    case 2:
      guest.call("path_link", fd, follows, any_path(), other, any_path());
      break;
    case 3:
      guest.call("path_symlink", *rc::gen::element("../"s, "../../"s, ""s) + any_path(), fd, any_path());
      break;
    case 4:
      guest.call("path_create_directory", fd, any_path());
      break;
    case 5:
      guest.call(follows != 0 ? "path_unlink_file" : "path_remove_directory", fd, any_path());
      break;
    case 6:
      guest.call("path_filestat_set_times", fd, follows, any_path(), 1, 1, 5);
      break;
    case 7:
      guest.call("fd_filestat_set_times", fd, 1, 1, 5);
      break;
    default:
      guest.call("fd_filestat_set_size", fd, 1);
  }
}

TEST(Wasi, NoPathLinkOrRenameLeadsOutOfThePreopensOrChangesAReadOnlyOne) {
  EXPECT_TRUE(rc::check([](bool with_read_only) {
    const Tree tree;
    const auto guarded = [&] {
      const auto top = tree.state_of("");
      return std::tuple(top.at(tree.path), top.at(tree.path + "/file"), tree.state_of("/out"), tree.state_of("/ro"),
                        tree.state_of(with_read_only ? "/rw/ro" : "/ro"));
    };
    const auto before = guarded();
    WasiGuest guest(tree.options(with_read_only));
    std::vector<std::uint32_t> opened{kFirstPreopen, kFirstPreopen, kFirstPreopen + 1, kFirstPreopen + 2};
    for (int step = 0; step < 300; ++step) act(guest, opened);
    RC_ASSERT(guarded() == before);
  }));
}

TEST(Wasi, TheInnermostPreopenDecidesAndErrorsBeyondThemAllLookAlike) {
  const Tree tree;
  WasiGuest guest(tree.options(true));
  const auto open = [&](std::uint32_t fd, const std::string& path, std::uint64_t rights) {
    return guest.call("path_open", fd, 1, path, 0, rights, 0, 0, kResult);
  };
  EXPECT_EQ(open(kFirstPreopen, "abs-ro/sub/file", kRead), 0U);
  EXPECT_EQ(open(kFirstPreopen, "abs-ro/sub/file", kWrite), kReadOnly);
  EXPECT_EQ(open(kFirstPreopen, "ro/file", kWrite), kReadOnly);
  EXPECT_EQ(open(kFirstPreopen + 1, "abs-rw/file", kWrite), 0U);
  for (const char* path : {"out/file", "out/absent", "out/file/x", "out/../rw/file", "../rw/file", "/file", "up"}) {
    EXPECT_EQ(open(kFirstPreopen, path, kRead), kNotPermitted) << path;
  }
}

TEST(Wasi, ReachesNothingOnProcfs) {
  WasiGuest guest{Options()};
  for (const std::string path : {"proc", "proc/self/mem", "proc/self/cwd", "sys/kernel"}) {
    EXPECT_NE(guest.call("path_open", kFirstPreopen, 1, path, 0, kRead, 0, 0, kResult), 0U) << path;
    EXPECT_NE(guest.call("path_filestat_get", kFirstPreopen, 0, path, kResult), 0U) << path;
  }
}

TEST(Wasi, RefusesPointersPastTheMemory) {
  WasiGuest guest{Options()};
  EXPECT_EQ(guest.call("random_get", 0, 129), kFault);
  EXPECT_EQ(guest.call("random_get", 0xffffffffU, 2), kFault);
  EXPECT_EQ(guest.call("fd_write", 1, 120, 2, kResult), kFault);
  EXPECT_EQ(guest.call("poll_oneoff", 0xfffffff0U, 0, 1, kResult), kFault);
  EXPECT_EQ(guest.call("random_get", 0, 128), 0U);
}

// In the form with the family first, as WasmEdge's Rust crate passes it.
std::uint32_t loopback(WasiGuest& guest) { return guest.buffer("\1\0\x7f\0\0\1"s + std::string(122, '\0')); }

std::pair<std::uint32_t, std::uint32_t> bound_socket(WasiGuest& guest, int type) {
  EXPECT_EQ(guest.call("sock_open", 1, type, kResult), 0U);
  const std::uint32_t fd = guest.number();
  EXPECT_EQ(guest.call("sock_bind", fd, loopback(guest), 0), 0U);
  EXPECT_EQ(guest.call("sock_getlocaladdr", fd, loopback(guest), kResult), 0U);
  return {fd, guest.number()};
}

TEST(Wasi, ServesAndConnectsOverTcp) {
  WasiGuest guest{Options()};
  const auto [listener, port] = bound_socket(guest, 2);
  const auto [client, clients_port] = bound_socket(guest, 2);
  ASSERT_EQ(guest.call("sock_listen", listener, 1), 0U);
  ASSERT_EQ(guest.call("sock_connect", client, guest.buffer("\x7f\0\0\1"s), port), 0U);
  ASSERT_EQ(guest.call("sock_accept", listener, kResult), 0U);
  const std::uint32_t server = guest.number();

  const std::uint32_t peer = guest.buffer("    ");
  EXPECT_EQ(guest.call("sock_getpeeraddr", server, peer, 4, 8), 0U);
  EXPECT_EQ(std::tuple(guest.contents(peer, 4), guest.number(4), guest.number(8)),
            std::tuple("\x7f\0\0\1"s, 4U, clients_port));
  EXPECT_EQ(guest.call("sock_send", client, guest.buffer("ping"), 1, 0, kResult), 0U);
  const std::uint32_t received = guest.buffer("        ");
  EXPECT_EQ(guest.call("sock_recv", server, received, 1, 0, kResult, 4), 0U);
  EXPECT_EQ(guest.contents(received, guest.number()), "ping");
}

TEST(Wasi, TellsADatagramsSenderAndSendsOnlyWhereAllowed) {
  Options options;
  options.allowed_hosts = {{HostPattern{{}, {}, AddressRange{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 255, 255, 127, 0, 0, 1}}}}};
  WasiGuest guest(options);
  const auto [receiver, port] = bound_socket(guest, 1);
  const auto [sender, senders_port] = bound_socket(guest, 1);
  const std::uint32_t ping = guest.buffer("ping");
  EXPECT_EQ(guest.call("sock_send_to", sender, ping, 1, guest.buffer("\x7f\0\0\2"s), port, 0, kResult), kAccess);
  ASSERT_EQ(guest.call("sock_send_to_v2", sender, ping, 1, loopback(guest), port, 0, kResult), 0U);

  const std::uint32_t peer = guest.buffer(std::string(128, ' '));
  EXPECT_EQ(guest.call("sock_recv_from", receiver, guest.buffer("    "), 1, peer, 0, 8, kResult, 4), 0U);
  EXPECT_EQ(guest.contents(peer, 6), "\1\0\x7f\0\0\1"s);
  EXPECT_EQ(guest.number(8), senders_port);
}

}  // namespace
}  // namespace wherry
