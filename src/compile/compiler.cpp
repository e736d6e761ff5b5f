#include "compile/compiler.h"

#include <sys/resource.h>

#include "cache/cell.h"
#include "cache/compiler_output.h"
#include "compile/compiler_cgroup.h"
#include "rpc/foreign_error.h"
#include "rpc/messages.h"
#include "sys/files.h"
#include "sys/sha256.h"

namespace wherry {
namespace {

// Away from the codes that an engine's libraries might exit with.
enum ExitCode : std::uint8_t { kCompiled = 0, kRefused = 1, kNotSetUp = 101, kInputChanged, kLayerDamaged };

[[noreturn]] void end(ExitCode code, std::string_view reason = "") {
  write_all(STDERR_FILENO, reason, "an error");
  ::_exit(code);
}

// Copies are made here, so that the cgroup pays for them.
Blob copy_of_file(const Blob& file) {
  try {
    Blob copy = sealed(file, room_for(file));
    refuse_native_code(copy);
    return copy;
  } catch (const Error& error) {
    if (error.code() == Code::Unavailable) end(kInputChanged);  // It has shrunk.
    throw;
  }
}

// An entry is named for the very bytes that were compiled.
CompileInput checked(const HashedInput& input) {
  const Blob blob = input.origin == Origin::Layer ? input.blob : copy_of_file(input.blob);
  if (sha256(blob) == input.sha256) return {input.name, blob, input.media_type};
  if (input.origin != Origin::Layer) end(kInputChanged);
  end(kLayerDamaged,
      text("containerd's copy of the layer {} is damaged; remove the image and pull it again", quote(input.name)));
}

void confine(const Options& options) {
  if (list_dir(open_file("/proc/self/task", O_PATH).get()).size() != 1) {
    fail(Code::Internal, "a library started a thread before the compiler was confined");
  }
  // When the node runs out of memory, a compile is the cheapest thing to lose.
  write_control(AT_FDCWD, "/proc/self/oom_score_adj", "1000");
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  lower_limit(RLIMIT_DATA, memory_share(options));
#endif
  lower_limit(RLIMIT_FSIZE, memory_share(options));
  enter_cell({.scratch_size = memory_share(options), .has_proc = true, .pipe_to_parent = STDERR_FILENO});
}

// A quick compile fills hundreds of megabytes within a second, and would spend a sixth of that on page faults. Huge
// pages need each of malloc's arenas mapped whole, and that counts against RLIMIT_DATA, touched or not.
void ask_for_huge_pages(Command& command, std::uint64_t memory_share) {
  constexpr std::uint64_t kArenas = 8;
  constexpr std::uint64_t kArenaSize = 64 << 20;
  if (memory_share < 4 * kArenas * kArenaSize) return;
  command.env.push_back(
      text("GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.arena_max={}:glibc.malloc.top_pad={}"
           ":glibc.malloc.mmap_threshold={}:glibc.malloc.trim_threshold={}",
           kArenas, kArenaSize, kArenaSize / 2, memory_share));
}

CompileJob set_up(const Engine& engine) {
  try {
    const auto request = decode<pb::CompilerRequest>(enter_role(kCompilerRole));
    for (const auto& file : request.cgroup_task_files()) write_control(AT_FDCWD, file, "0");
    const CompileOrder order = take_order(engine, request.compile());
    CompileJob job{{}, order.settings.options, request.output_fd(), order.tier};
    for (const HashedInput& input : order.inputs) job.inputs.push_back(checked(input));
    confine(job.options);
    return job;
  } catch (const Error& error) {
    end(kNotSetUp, error.what());
  }
}

}  // namespace

void CompileJob::write(Bytes code) const { write_all(output_fd, as_chars(code), "the compiled code"); }

Compiler::Compiler(Command command, const CompileOrder& order, const Cgroup* cgroup)
    : memory_share_(memory_share(order.settings.options)), output_(memory_file("compiled")) {
  RoleLaunch launch(std::move(command));
  pb::CompilerRequest request;
  *request.mutable_compile() = pass_order(launch, order);
  request.set_output_fd(launch.pass(output_.get()));
  Fd start_in;
  if (cgroup != nullptr) {
    start_in = cgroup->open_v2();
    for (auto& file : cgroup->v1_task_files()) request.add_cgroup_task_files(std::move(file));
  }
  launch.withhold_log();
  launch.set_request(request.SerializeAsString());

  Pipe errors = make_pipe();
  set_blocking(errors.read.get(), false);
  launch.command.fds[STDOUT_FILENO] = launch.command.fds[STDERR_FILENO] = errors.write.get();
  launch.command.clone_flags = kCellNamespaces;
  launch.command.cgroup_fd = start_in.get();
  if (order.tier == Tier::Quick) ask_for_huge_pages(launch.command, memory_share_);
#ifdef __SANITIZE_THREAD__
  // The sanitizer cannot see how the threads of an engine's own, uninstrumented code synchronise.
  launch.command.env.emplace_back("TSAN_OPTIONS=report_bugs=0");
#endif
  process_ = spawn(launch.command);
  errors_ = std::move(errors.read);
}

std::array<pollfd, 2> Compiler::events() const { return {{{process_.pidfd(), POLLIN, 0}, {errors_.get(), POLLIN, 0}}}; }

std::chrono::nanoseconds Compiler::cpu_time() const {
  clockid_t clock{};
  timespec time{};
  if (::clock_getcpuclockid(process_.pid(), &clock) == 0) ::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::optional<Compiler::Ending> Compiler::poll() {
  const bool has_ended = wait_readable(process_.pidfd(), Clock::now());
  std::array<char, kMaxErrorText> chunk;
  const auto count = ::read(errors_.get(), chunk.data(), chunk.size());
  if (count > 0) error_text_.append(chunk.data(), std::min<std::size_t>(count, kMaxErrorText - error_text_.size()));
  if (count == 0) errors_.reset();
  if (!has_ended) return std::nullopt;

  const ExitStatus status = process_.reap();
  const std::string reason(trim(error_text_));
  switch (status.number()) {
    case kCompiled:
      return sealed_output(std::move(output_));
    case kRefused:
      return Rejected{{Code::InvalidArgument, reason}};
    case kInputChanged:
      return InputChanged{};
    case kNotSetUp:
      throw Error(Code::Internal, reason);
    case kLayerDamaged:
      throw Error(Code::DataLoss, reason);
    default:
      return Rejected{{Code::ResourceExhausted, text("the compiler {}; its share of compile_memory is {} MiB. {}",
                                                     status.describe(), memory_share_ >> 20, reason)}};
  }
}

int compiler_main(Engine& engine) {
  const CompileJob job = set_up(engine);
  try {
    engine.compile(job);
  } catch (const Error& error) {
    end(kRefused, error.what());
  }
  end(kCompiled);
}

}  // namespace wherry
