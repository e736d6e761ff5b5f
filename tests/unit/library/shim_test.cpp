#include <rapidcheck.h>

#include <csignal>
#include <thread>

#include "cache/store.h"
#include "expect.h"
#include "rpc/frame.h"
#include "shim/command_line.h"
#include "shim/record.h"
#include "sys/process.h"
#include "sys/text.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;
using testing::Field;

TEST(CommandLine, TakesGosFlagsAndPassesOverNewOnes) {
  const CommandLine line =
      parse_command_line({"-namespace", "start", "--id=delete", "-novel", "value", "-debug", "start"});
  EXPECT_EQ(line.name_space, "start");
  EXPECT_EQ(line.id, "delete");
  EXPECT_TRUE(line.debug);
  EXPECT_EQ(line.action, "start");
  EXPECT_REFUSED(parse_command_line({"-id"}), "-id needs a value");
}

TEST(Record, OfFormatOneStillOpens) {
  const TempFolder bundle;
  bundle.write("wherry.json", R"({"version":1,"id":"a","cgroupsPath":"/x/a","poststop":true,
                                  "native":{"executable":"/bin/runc","root":"/run/r","systemd":true}})");
  const Record record = load_record(bundle.path).value();
  EXPECT_EQ(record.id, "a");
  EXPECT_EQ(record.cgroups_path, "/x/a");
  EXPECT_TRUE(record.has_poststop_hooks);
  EXPECT_EQ(record.native.value().executable, "/bin/runc");
  EXPECT_EQ(record.native.value().state_root, "/run/r");
  EXPECT_TRUE(record.native.value().systemd_cgroup);
}

TEST(Frame, HeaderSurvivesARoundTrip) {
  EXPECT_TRUE(rc::check([](std::uint32_t stream, const std::string& payload) {
    std::array<char, kFrameHeaderSize> bytes{};
    encode_frame(stream, FrameType::Response, payload).copy(bytes.data(), bytes.size());
    const FrameHeader header = decode_frame_header(bytes);
    RC_ASSERT(header.stream == stream && header.length == payload.size() && header.type == FrameType::Response);
  }));
}

TEST(Text, UsersTextStaysText) {
  EXPECT_EQ(quote("a\"\nlevel=error\x1b"), R"("a\"\nlevel=error\x1b")");
  EXPECT_EQ(printable("é \"\\\n\xff\x1b"), "é \"\\\n\\xff\\x1b");
  EXPECT_EQ(percent_decode("a%20b%zz%2"), "a b%zz%2");
}

TEST(Run, ReportsOutputStatusAndTimeOuts) {
  const RunResult result = run({.args = {"/bin/sh", "-c", "echo out; echo err >&2; exit 3"}}, kNever);
  EXPECT_EQ(result.status.number(), 3);
  EXPECT_EQ(result.output, "out\nerr\n");
  EXPECT_REFUSED(run({.args = {"/bin/sleep", "60"}}, after(10ms)), "timed out");
  EXPECT_REFUSED(run({.args = {"/missing"}}, kNever), "run /missing: No such file");
}

TEST(Run, GivesACancelledCommandItsGrace) {
  const Cancellation cancellation;
  cancellation.cancel();
  EXPECT_EQ(
      run({.args = {"/bin/sh", "-c", "/bin/sleep 0.05; exit 3"}, .grace = 60s}, kNever, &cancellation).status.code, 3);
  EXPECT_REFUSED(run({.args = {"/bin/sleep", "60"}, .grace = 10ms}, kNever, &cancellation), "killed or deleted");
}

TEST(HoldNamespaces, EndsWithItsMaker) {
  Process holder;
  std::thread([&] {
    holder = hold_namespaces(0);
    // It closes its descriptors once it has tied itself to this thread.
    while (!std::filesystem::is_empty(text("/proc/{}/fd", holder.pid()))) std::this_thread::sleep_for(1ms);
  }).join();
  EXPECT_EQ(holder.reap().signal, SIGKILL);
}

TEST(Store, IgnoresATruncatedOrRenamedEntry) {
  const TempFolder folder;
  const Store store(folder.path, folder.path + "/sound");
  for (const char* name : {"cut", "moved"}) store.publish(name, blob_of(std::string(200, 'x')), 1 << 20);
  EXPECT_EQ(as_chars(store.find("cut").value().bytes()), std::string(200, 'x'));
  std::filesystem::permissions(folder.path + "/entries/cut", std::filesystem::perms::owner_all);
  std::filesystem::resize_file(folder.path + "/entries/cut", 250);
  std::filesystem::rename(folder.path + "/entries/moved", folder.path + "/entries/other");
  EXPECT_FALSE(store.find("cut"));
  EXPECT_FALSE(store.find("other"));
}

TEST(Store, HashesAnEntryAfterEachBootAndEachChangeButNotAtEachUse) {
  const TempFolder folder;
  const Store store(folder.path, folder.path + "/sound");
  const std::string path = folder.path + "/entries/code";
  const auto damage = [&] {
    store.publish("code", blob_of(std::string(200, 'x')), 1 << 20);
    EXPECT_TRUE(store.find("code"));
    const auto used = std::filesystem::last_write_time(path);
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    write_all(open_file(path, O_WRONLY).get(), "y", "the damage");
    return used;
  };
  damage();
  EXPECT_FALSE(store.find("code"));

  // As if the disk itself had done it.
  std::filesystem::last_write_time(path, damage());
  EXPECT_TRUE(store.find("code"));
  std::filesystem::remove_all(folder.path + "/sound");
  EXPECT_FALSE(store.find("code"));
}

TEST(Store, DropsTheLeastRecentlyUsed) {
  const TempFolder folder;
  const Store store(folder.path, folder.path + "/sound");
  const Blob content = blob_of(std::string(1000, 'x'));
  for (const auto& [name, age] : {std::pair{"used", 2h}, std::pair{"idle", 1h}}) {
    store.publish(name, content, 4000);
    std::filesystem::last_write_time(folder.path + "/entries/" + name,
                                     std::filesystem::file_time_type::clock::now() - age);
  }
  EXPECT_TRUE(store.find("used"));
  store.publish("new", content, 4000);
  EXPECT_THAT(store.list(),
              testing::UnorderedElementsAre(Field(&Store::Entry::name, "used"), Field(&Store::Entry::name, "new")));
  EXPECT_REFUSED(store.publish("huge", content, 999), "cache_size");
}

TEST(Store, DistrustsAFolderThatOthersCanWrite) {
  const TempFolder folder;
  folder.write("entries/planted", "");
  std::filesystem::permissions(folder.path + "/entries", std::filesystem::perms::all);
  EXPECT_FALSE(try_open_store(folder.path));
}

}  // namespace
}  // namespace wherry
