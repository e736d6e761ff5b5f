#include "cache/compiler.h"

#include <grp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <memory>

#include "cache/locks.h"
#include "rpc/messages.h"
#include "sys/files.h"

namespace wherry {
namespace {

constexpr uid_t kNobody = 65534;

std::uint64_t memory_share(const Options& options) { return options.compile_memory.bytes / options.compile_jobs; }

void limit(int resource, std::uint64_t value) {
  rlimit bounds{};
  check(::getrlimit(resource, &bounds), "read a limit of the compiler");
  bounds.rlim_cur = bounds.rlim_max = std::min<rlim_t>(value, bounds.rlim_max);
  check(::setrlimit(resource, &bounds), "limit the compiler");
}

// A scratch /tmp, and of /proc only the compiler's own folder and the CPU's description.
void enter_empty_root(std::uint64_t scratch_size) {
  check(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the compiler's mounts private");
  const std::string size = text("size={},nr_inodes=1024,mode=755", scratch_size);
  check(::mount("tmpfs", kRunFolder, "tmpfs", MS_NOSUID | MS_NODEV, size.c_str()), "mount the compiler's root");
  check(::chdir(kRunFolder), "enter the compiler's root");
  ::umask(022);
  make_dirs("tmp", 0700);
  make_dirs("proc/own", 0755);
  check(::chown("tmp", kNobody, kNobody), "give the compiler its scratch folder");
  check(::mount("proc", "proc/own", "proc", MS_RDONLY | MS_NOSUID | MS_NODEV, "subset=pid"),
        "mount the compiler's /proc");
  check(::symlink("own/self", "proc/self"), "link the compiler's /proc/self");
  open_file("proc/cpuinfo", O_CREAT | O_RDONLY, 0444);
  check(::mount("/proc/cpuinfo", "proc/cpuinfo", nullptr, MS_BIND, nullptr), "mount the compiler's /proc/cpuinfo");
  check(::chroot("."), "change the compiler's root");
  check(::chdir("/tmp"), "enter the compiler's scratch folder");
}

// No compiler needs these. They reach the network or other programs, are rich in kernel bugs, or escape the memory cap.
void forbid_system_calls() {
  const std::unique_ptr<void, void (*)(void*)> filter(::seccomp_init(SCMP_ACT_ALLOW), ::seccomp_release);
  bool built = filter != nullptr;
  for (const char* name : {"socket", "socketpair", "execve", "execveat", "ptrace", "bpf", "perf_event_open", "unshare",
                           "userfaultfd", "io_uring_setup", "keyctl", "add_key", "request_key", "shmget", "msgget"}) {
    built =
        built && ::seccomp_rule_add(filter.get(), SCMP_ACT_ERRNO(EPERM), ::seccomp_syscall_resolve_name(name), 0) == 0;
  }
  built = built && ::seccomp_rule_add(filter.get(), SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0) == 0;
  // Threads, but no processes, each of which would have a memory cap of its own.
  const scmp_arg_cmp makes_process{0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, 0};
  built =
      built && ::seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1, &makes_process) == 0;
  for (const int call : {SCMP_SYS(fork), SCMP_SYS(vfork)}) {
    built = built && ::seccomp_rule_add(filter.get(), SCMP_ACT_ERRNO(EPERM), call, 0) == 0;
  }
  if (!built || ::seccomp_load(filter.get()) != 0) fail(Code::Internal, "cannot load the compiler's seccomp filter");
}

void confine_compiler(const Options& options) {
  if (list_dir(open_file("/proc/self/task", O_PATH).get()).size() != 1) {
    fail(Code::Internal, "a library started a thread before the compiler was confined");
  }
  write_control(AT_FDCWD, "/proc/self/oom_score_adj", "1000");
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  limit(RLIMIT_DATA, memory_share(options));
#endif
  limit(RLIMIT_FSIZE, memory_share(options));
  limit(RLIMIT_CORE, 0);
  enter_empty_root(memory_share(options));
  check(::setgroups(0, nullptr), "drop the compiler's groups");
  check(::setresgid(kNobody, kNobody, kNobody), "set the compiler's group");
  check(::setresuid(kNobody, kNobody, kNobody), "set the compiler's user");
  ::prctl(PR_SET_DUMPABLE, 0);
  forbid_system_calls();

  // Changing user clears this, so it comes last. A pipe without a reader shows that the parent died before.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (pollfd parent{STDERR_FILENO, 0, 0}; ::poll(&parent, 1, 0) != 0) ::_exit(1);
}

}  // namespace

void CompileJob::write(Bytes code) const { write_all(output_fd, as_chars(code), "the compiled code"); }

Blob run_compiler(Executables& executables, const EngineInfo& engine, const Settings& settings,
                  const std::vector<HashedInput>& sealed, const Cancellation* cancellation) {
  Fd output = memory_file("compiled");
  RoleLaunch launch(executables.command(engine.compiler, kCompilerRole));
  pb::CompileRequest request = pass_inputs(launch, settings, sealed);
  request.set_output_fd(launch.pass(output.get()));
  launch.withhold_log();
  launch.set_request(request.SerializeAsString());
#ifdef __SANITIZE_THREAD__
  // The sanitizer cannot see how the threads of an engine's own, uninstrumented code synchronise.
  launch.command.env.emplace_back("TSAN_OPTIONS=report_bugs=0");
#endif
  launch.command.clone_flags = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC;

  const std::string name = quote(sealed.front().name);
  RunResult result;
  try {
    result = run(launch.command, after(settings.options.compile_timeout), cancellation);
  } catch (const Error& error) {
    if (error.code() != Code::DeadlineExceeded) throw;
    fail(Code::ResourceExhausted, "compile {}: it took longer than compile_timeout, {} ms", name,
         settings.options.compile_timeout.count());
  }
  if (result.status.number() == 1) fail(Code::InvalidArgument, "compile {}: {}", name, trim(result.output));
  if (result.status.number() != 0) {
    fail(Code::ResourceExhausted, "compile {}: the compiler {}; its share of compile_memory is {} MiB. {}", name,
         result.status.describe(), memory_share(settings.options) >> 20, trim(result.output));
  }
  seal(output.get());
  const std::size_t size = stat_of(output.get()).st_size;
  return {output.release(), size};
}

int compiler_main(Engine& engine) {
  const auto request = decode<pb::CompileRequest>(enter_role(kCompilerRole));
  CompileJob job{
      {}, parse_options(engine.info(), request.options(), to_map(request.annotations())), request.output_fd()};
  for (auto& input : take_inputs(request)) job.inputs.push_back({std::move(input.name), std::move(input.blob)});
  confine_compiler(job.options);
  try {
    engine.compile(job);
  } catch (const Error& error) {
    write_all(STDERR_FILENO, error.what(), "an error");
    ::_exit(1);
  }
  ::_exit(0);
}

}  // namespace wherry
