#include "cache/compiler.h"

#include <sys/resource.h>

#include "cache/cell.h"
#include "rpc/messages.h"
#include "sys/files.h"

namespace wherry {
namespace {

std::uint64_t memory_share(const Options& options) { return options.compile_memory.bytes / options.compile_jobs; }

void confine_compiler(const Options& options) {
  if (list_dir(open_file("/proc/self/task", O_PATH).get()).size() != 1) {
    fail(Code::Internal, "a library started a thread before the compiler was confined");
  }
  // It belongs to no pod, so no cgroup holds it back.
  write_control(AT_FDCWD, "/proc/self/oom_score_adj", "1000");
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  lower_limit(RLIMIT_DATA, memory_share(options));
#endif
  lower_limit(RLIMIT_FSIZE, memory_share(options));
  enter_cell({.scratch_size = memory_share(options), .has_proc = true, .pipe_to_parent = STDERR_FILENO});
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
  launch.command.clone_flags = kCellNamespaces;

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
  for (auto& input : take_inputs(request)) {
    job.inputs.push_back({std::move(input.name), std::move(input.blob), std::move(input.media_type)});
  }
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
