#include <sys/prctl.h>
#include <sys/syscall.h>

#include <atomic>
#include <csignal>
#include <map>
#include <thread>

#include "expect.h"
#include "jail/capabilities.h"
#include "jail/cgroup/limits.h"
#include "jail/cgroup/systemd.h"
#include "jail/launch.h"
#include "jail/mount_options.h"
#include "jail/root.h"
#include "jail/seccomp.h"
#include "jail/threads.h"
#include "sys/text.h"

namespace wherry {
namespace {

using testing::ElementsAre;
using testing::Pair;

Spec spec_with(const std::string& fields) {
  return parse_spec(R"({"root": {"path": "rootfs"}, )" + fields + "}", "/b");
}

void check_support(const std::string& fields) { check_jail_support(spec_with(fields), {}); }

std::map<std::string, std::string> files_of(const std::vector<CgroupSetting>& settings) {
  std::map<std::string, std::string> files;
  for (const auto& setting : settings) files[setting.file] = setting.value;
  return files;
}

TEST(Support, RefusesByNameWhatIsNotBuilt) {
  EXPECT_REFUSED(check_support(R"("linux": {"intelRdt": {"closID": "a"}})"), "linux.intelRdt");
  EXPECT_REFUSED(check_support(R"("linux": {"inventedNextYear": true})"), "linux.inventedNextYear");
  EXPECT_REFUSED(check_support(R"("process": {"scheduler": {"policy": "SCHED_IDLE"}})"), "process.scheduler");
  EXPECT_REFUSED(check_support(R"("linux": {"resources": {"rdma": {"a": {}}}})"), "linux.resources.rdma");
  EXPECT_NO_THROW(check_support(R"("linux": {"intelRdt": {}, "resources": {"network": null}})"));
}

TEST(Support, RefusesWhatWouldChangeTheHost) {
  EXPECT_REFUSED(check_support(R"("hostname": "a")"), "uts namespace");
  EXPECT_REFUSED(check_support(R"("linux": {"sysctl": {"kernel.panic": "1"}})"), "belongs to no namespace");
  EXPECT_REFUSED(
      check_support(R"("linux": {"namespaces": [{"type": "network"}], "sysctl": {"net/../kernel/panic": "1"}})"),
      "belongs to no namespace");
  EXPECT_REFUSED(
      check_support(
          R"("linux": {"namespaces": [{"type": "network", "path": "/proc/self/ns/net"}], "sysctl": {"net.ipv4.ip_forward": "1"}})"),
      "network namespace");
}

TEST(Spec, RefusesAnIdThatWouldLeaveTheGuestRoot) {
  for (const std::string uid : {"-1", "4294967295", "4294967296"}) {
    EXPECT_REFUSED(spec_with(R"("process": {"user": {"uid": )" + uid + "}}"), "process.user.uid");
  }
}

TEST(Spec, AnExecKeepsTheConfinementThatItDoesNotName) {
  const Spec spec =
      spec_with(R"("process": {"args": ["app"], "env": ["A=1"], "noNewPrivileges": true, "apparmorProfile": "p",
                                 "rlimits": [{"type": "RLIMIT_NOFILE", "soft": 5, "hard": 6}]})");
  const ProcessSpec exec = parse_exec_process(R"({"args": ["#health"]})", spec.process);
  EXPECT_THAT(exec.args, ElementsAre("#health"));
  EXPECT_TRUE(exec.env.empty());
  EXPECT_TRUE(exec.no_new_privileges);
  EXPECT_EQ(exec.apparmor_profile, "p");
  EXPECT_EQ(exec.rlimits.at(0).hard, 6U);
}

TEST(Capabilities, AreThoseThatAnExecWouldLeave) {
  constexpr std::uint64_t chown = 1;
  constexpr std::uint64_t kill = 1 << 5;
  ProcessSpec process;
  process.capabilities = {{"CAP_CHOWN", "CAP_KILL", "CAP_OF_THE_FUTURE"}, {"CAP_CHOWN"}, {}, {"CAP_CHOWN"}, {}};
  EXPECT_EQ(capabilities_after_exec(process, ~0ULL), (CapabilitySets{chown | kill, chown | kill, 0, 0}));
  EXPECT_EQ(capabilities_after_exec(process, ~kill), (CapabilitySets{chown, chown, 0, 0}));
  process.no_new_privileges = true;
  EXPECT_EQ(capabilities_after_exec(process, ~0ULL).permitted, chown);
  process.uid = 1000;
  EXPECT_EQ(capabilities_after_exec(process, ~0ULL).permitted, 0U);
  process.capabilities->inheritable = process.capabilities->ambient = {"CAP_CHOWN", "CAP_KILL"};
  EXPECT_EQ(capabilities_after_exec(process, ~0ULL), (CapabilitySets{chown | kill, chown, chown | kill, chown}));
}

// Exits with 0 if a thread that blocks every signal ends up as the spec's user, under the spec's filter.
[[noreturn]] void confine_beside_a_stubborn_thread() {
  std::atomic<int> stage = 0;
  std::thread stubborn([&] {
    sigset_t all{};
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (stage = 1; stage == 1;) std::this_thread::yield();
    ::_exit(::syscall(SYS_getuid) == 1234 && held_capabilities() == 0 && ::syscall(SYS_getppid) < 0 && errno == EDOM
                ? 0
                : 1);
  });
  while (stage == 0) std::this_thread::yield();
  ProcessSpec process;
  process.uid = 1234;
  const std::string filter = compile_seccomp(text(
      R"({{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{{"names": ["getppid"], "action": "SCMP_ACT_ERRNO", "errnoRet": {}}}]}})",
      EDOM));
  const Fd proc = open_file("/proc", O_PATH);
  drop_in_all_threads(Privileges(process, filter, proc.get()), proc.get(), {});
  stage = 2;
  stubborn.join();
  ::_exit(2);
}

TEST(ThreadsDeathTest, AllAreConfined) {
  EXPECT_EXIT(confine_beside_a_stubborn_thread(), testing::ExitedWithCode(0), "");
}

TEST(Seccomp, RefusesWhatItCannotEnforce) {
  EXPECT_REFUSED(compile_seccomp(R"({"defaultAction": "SCMP_ACT_NOTIFY"})"), "SCMP_ACT_NOTIFY");
  EXPECT_REFUSED(
      compile_seccomp(
          R"({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["novel"], "action": "SCMP_ACT_KILL"}]})"),
      "novel");
  EXPECT_NO_THROW(compile_seccomp(
      R"({"defaultAction": "SCMP_ACT_KILL", "syscalls": [{"names": ["novel"], "action": "SCMP_ACT_ALLOW"}]})"));
}

TEST(Limits, BecomeEachVersionsFiles) {
  const Resources resources = parse_resources(
      R"({"memory": {"limit": 100, "swap": 150}, "cpu": {"shares": 1024, "quota": -1, "period": 50000}, "pids": {"limit": -1}})");
  EXPECT_THAT(files_of(v2_settings(resources)),
              ElementsAre(Pair("cpu.max", "max 50000"), Pair("cpu.weight", "100"), Pair("memory.max", "100"),
                          Pair("memory.swap.max", "50"), Pair("pids.max", "max")));
  EXPECT_THAT(files_of(v1_settings(resources)),
              ElementsAre(Pair("cpu.cfs_period_us", "50000"), Pair("cpu.cfs_quota_us", "-1"),
                          Pair("cpu.shares", "1024"), Pair("memory.limit_in_bytes", "100"),
                          Pair("memory.memsw.limit_in_bytes", "150"), Pair("pids.max", "max")));
  EXPECT_EQ(cpu_weight(2), 1U);
  EXPECT_EQ(cpu_weight(262144), 10000U);
  EXPECT_REFUSED(v1_settings(parse_resources(R"({"unified": {"memory.high": "1"}})")), "unified");
  EXPECT_REFUSED(v2_settings(parse_resources(R"({"memory": {"limit": 2, "swap": 1}})")), "memory.swap");
}

TEST(Systemd, IsInferredFromThePath) {
  EXPECT_FALSE(SystemdScope::parse("/kubepods/pod1/a:b:c"));
  EXPECT_EQ(SystemdScope::parse("kubepods-burstable-pod1.slice:cri:id").value().cgroup_path(),
            "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1.slice/cri-id.scope");
  EXPECT_EQ(SystemdScope::parse(":p:n").value().cgroup_path(), "/system.slice/p-n.scope");
  EXPECT_EQ(SystemdScope::parse("-.slice:p:n").value().cgroup_path(), "/p-n.scope");
  EXPECT_REFUSED(SystemdScope::parse("a.slice:../p:n"), "cgroupsPath");
}

TEST(MountOptions, SeparateFlagsFromData) {
  const MountOptions options =
      parse_mount_options({"rbind", "rw", "ro", "rnosuid", "relatime", "rslave", "size=1k", "redirect_dir=on"});
  EXPECT_TRUE(options.with_submounts);
  EXPECT_EQ(options.own.set, MOUNT_ATTR_RDONLY);
  EXPECT_EQ(options.recursive.set, MOUNT_ATTR_NOSUID);
  EXPECT_EQ(options.propagation.type, MS_SLAVE);
  EXPECT_THAT(options.data, ElementsAre("size=1k", "redirect_dir=on"));
}

TEST(MountOptions, TheLastWordOnAFileSystemsFlagHolds) {
  const MountOptions options = parse_mount_options({"sync", "lazytime", "silent", "async", "size=1k", "rsync"});
  EXPECT_EQ(options.file_system_flags, MS_LAZYTIME | MS_SILENT);
  EXPECT_THAT(file_system_settings(options), ElementsAre("size=1k", "rsync", "lazytime"));
}

TEST(LateMounts, AreRefusedOnlyBesidePlugins) {
  const auto volume = [](const std::string& propagation) {
    return spec_with(R"("mounts": [{"destination": "/data", "options": ["rbind", ")" + propagation + R"("]}])");
  };
  constexpr Needs plugins{.cpu_info = true};
  for (const char* propagation : {"rslave", "slave", "rshared", "shared"}) {
    EXPECT_REFUSED(refuse_plugins_beside_late_mounts(volume(propagation), plugins), "/data");
    EXPECT_NO_THROW(refuse_plugins_beside_late_mounts(volume(propagation), {}));
  }
  EXPECT_NO_THROW(refuse_plugins_beside_late_mounts(volume("rprivate"), plugins));
  EXPECT_REFUSED(refuse_plugins_beside_late_mounts(spec_with(R"("linux": {"rootfsPropagation": "rslave"})"), plugins),
                 "propagation");
}

}  // namespace
}  // namespace wherry
