#include <linux/sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "shim.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "tasks.h"

namespace wherry::bench {
namespace {

bool has_unified_cgroups() { return ::access("/sys/fs/cgroup/cgroup.controllers", F_OK) == 0; }

std::vector<std::string> cgroup_paths(const std::string& name) {
  if (has_unified_cgroups()) return {"/sys/fs/cgroup/" + name};
  std::vector<std::string> paths;
  for (const char* controller : {"cpu", "memory", "pids", "devices", "freezer"}) {
    paths.push_back(text("/sys/fs/cgroup/{}/{}", controller, name));
  }
  return paths;
}

void mount_overlay(const pb::Mount& mount, const std::string& target) {
  const std::string options = join({mount.options().begin(), mount.options().end()}, ",");
  check(::mount(mount.source().c_str(), target.c_str(), mount.type().c_str(), 0, options.c_str()), "mount {}", target);
}

// Joining through `tasks` moves one thread, which spares the wait for RCU that `cgroup.procs` has.
bool confine(const std::vector<Fd>& cgroup_tasks, const std::string& root) {
  return std::ranges::all_of(cgroup_tasks, [](const Fd& tasks) { return ::write(tasks.get(), "0", 1) == 1; }) &&
         ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 && ::chdir(root.c_str()) == 0 &&
         ::syscall(SYS_pivot_root, ".", ".") == 0 && ::umount2(".", MNT_DETACH) == 0;
}

void run_empty_container(const pb::Mount& rootfs, const std::string& root, const std::vector<std::string>& cgroups) {
  mount_overlay(rootfs, root);
  for (const auto& cgroup : cgroups) check(::mkdir(cgroup.c_str(), 0755), "make {}", cgroup);

  clone_args arguments{};
  arguments.flags = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;
  arguments.exit_signal = SIGCHLD;
  Fd unified;
  std::vector<Fd> cgroup_tasks;
  if (has_unified_cgroups()) {
    unified = open_file(cgroups.front(), O_RDONLY);
    arguments.flags |= CLONE_INTO_CGROUP;
    arguments.cgroup = unified.get();
  } else {
    for (const auto& cgroup : cgroups) cgroup_tasks.push_back(open_file(cgroup + "/tasks", O_WRONLY));
  }
  const auto pid = static_cast<pid_t>(check(::syscall(SYS_clone3, &arguments, sizeof arguments), "clone"));
  if (pid == 0) ::_exit(confine(cgroup_tasks, root) ? 0 : 1);
  int status = 0;
  check(::waitpid(pid, &status, 0), "wait for {}", pid);
  if (status != 0) fail(Code::Internal, "the empty container could not confine itself");

  for (const auto& cgroup : cgroups) check(::rmdir(cgroup.c_str()), "remove {}", cgroup);
  check(::umount2(root.c_str(), MNT_DETACH), "unmount {}", root);
}

}  // namespace

void run_bare(const Plan& plan, Samples& samples) {
  const Container& container = plan.containers.front();
  const Bundle bundle(plan, container, "tasks");
  const std::string root = bundle.path() + "/rootfs";
  const auto cgroups = cgroup_paths(container.id);
  for (int turn = 0; turn < plan.count; ++turn) {
    samples.time("cycle", [&] { run_empty_container(container.rootfs.at(0), root, cgroups); });
  }
}

}  // namespace wherry::bench
