#include "shim/rehearsal.h"

#include <filesystem>

#include "cache/cell.h"
#include "cache/compiler_output.h"
#include "cache/inputs.h"
#include "guest/verdict.h"
#include "rpc/foreign_error.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

// A child's operands: one of these, and for a compile the unit's name.
constexpr const char* kCompileQuickly = "quick";
constexpr const char* kCompile = "compile";
constexpr const char* kInspect = "inspect";
constexpr const char* kWarm = "warm";

// A child's descriptors. Its stdout and stderr are left to the engine's libraries.
constexpr int kErrorFd = 3;
constexpr int kCodeFd = 4;

// A child that fails exits with this plus the Error's code.
constexpr int kFirstErrorCode = 100;

bool may_make_namespaces() {
  try {
    return ::geteuid() == 0 && hold_namespaces(kCellNamespaces);
  } catch (const Error&) {
    return false;
  }
}

// No entry of the cache is named here.
std::vector<CompileUnit> units_without_hashing(const Engine& engine, const Candidate& guest, const Options& options) {
  return units_for(engine, context_of(guest, options), std::string());
}

class Rehearsal {
 public:
  Rehearsal(const Engine& engine, const Settings& settings, Candidate guest)
      : engine_(engine), info_(engine.info()), settings_(settings), guest_(std::move(guest)) {}

  void compile() {
    for (const CompileUnit& unit : units_without_hashing(engine_, guest_, settings_.options)) {
      if (!guest_.code.contains(unit.name)) guest_.code.emplace(unit.name, code_for(unit.name));
    }
  }

  void link(Occasion occasion) const { run_child(info_.runner, {occasion == Occasion::Warming ? kWarm : kInspect}); }

 private:
  Blob code_for(const std::string& unit) const {
    try {
      if (info_.compilation == Compilation::Tiered) return run_child(info_.compiler, {kCompileQuickly, unit});
    } catch (const Error& error) {
      // As in a container, the other compiler has the last word.
      if (error.code() == Code::DeadlineExceeded) throw;
    }
    return run_child(info_.compiler, {kCompile, unit});
  }

  // Returns the code that it wrote.
  Blob run_child(const std::string& helper, const std::vector<std::string>& operands) const {
    const std::filesystem::path own = std::filesystem::read_symlink("/proc/self/exe");
    const Fd error = memory_file("error");
    Fd code = memory_file("compiled");
    const Fd options = sealed_file("options", settings_.toml);
    Command command{.args = {helper.empty() ? own : own.parent_path() / helper},
                    .fds = {-1, -1, -1, error.get(), code.get()},
                    .clone_flags = has_namespaces_ ? kCellNamespaces : 0};
    const Fd guest = pass_candidate(command, guest_);
    command.args.insert(command.args.end(), {"-options", hand_over(command, options.get()), kRehearsalRole});
    command.args.insert(command.args.end(), operands.begin(), operands.end());

    const RunResult result = run_or_give_up(command);
    const std::string words = read_at(error.get(), 0, kMaxErrorText);
    if (result.status.code > kFirstErrorCode && !words.empty()) {
      throw foreign_error(result.status.code - kFirstErrorCode, words);
    }
    if (result.status.number() != 0) {
      fail(Code::Unimplemented, "the engine {}: {}", result.status.describe(), trim(result.output));
    }
    return sealed_output(std::move(code));
  }

  RunResult run_or_give_up(const Command& command) const {
    try {
      return run(command, after(settings_.options.compile_timeout));
    } catch (const Error& error) {
      if (error.code() == Code::DeadlineExceeded) fail(error.code(), "the engine took longer than compile_timeout");
      fail(Code::Unimplemented, "{}", error.what());
    }
  }

  const Engine& engine_;
  const EngineInfo info_;
  const Settings& settings_;
  Candidate guest_;
  const bool has_namespaces_ = may_make_namespaces();
};

void confine() {
  constexpr std::uint64_t kScratchSize = std::uint64_t{1} << 30;
  try {
    if (::getpid() != 1) return enter_open_cell();
    enter_cell({.scratch_size = kScratchSize, .has_proc = true, .has_random = true, .pipe_to_parent = STDERR_FILENO});
  } catch (const Error& error) {
    fail(Code::Unimplemented, "{}", error.what());
  }
}

void compile_unit(Engine& engine, const Candidate& guest, const Options& options, const CommandLine& line) {
  CompileJob job{{}, options, kCodeFd, line.operands.at(0) == kCompileQuickly ? Tier::Quick : Tier::Optimised};
  for (const CompileUnit& unit : units_without_hashing(engine, guest, options)) {
    if (unit.name != line.operands.at(1)) continue;
    // A copy, which nobody too may open by its path.
    for (const HashedInput& input : unit.inputs) {
      job.inputs.push_back({input.name, sealed(input.blob, room_for(input.blob)), input.media_type});
    }
  }
  confine();
  try {
    engine.compile(job);
  } catch (const Error& error) {
    fail(Code::InvalidArgument, "compile {}: {}", quote(job.inputs.at(0).name), error.what());
  }
}

void load_and_link(Engine& engine, const Candidate& guest, Options options, Occasion occasion) {
  options.preopens.clear();  // They name the container's folders.
  const RuntimeContext context = context_of(guest, std::move(options));
  engine.prepare(context);
  confine();
  engine.load(context);
  link_guest(engine, context, occasion);
}

}  // namespace

void rehearse(const Engine& engine, const Settings& settings, Candidate guest, Occasion occasion) {
  const Compilation compilation = engine.info().compilation;
  // Such an engine's code may run as it is loaded, which is for a jail alone.
  if (compilation == Compilation::Background) guest.code.clear();
  Rehearsal rehearsal(engine, settings, std::move(guest));
  if (compilation == Compilation::Required || compilation == Compilation::Tiered) rehearsal.compile();
  try {
    rehearsal.link(occasion);
  } catch (const Error& error) {
    if (compilation != Compilation::Background || error.code() != Code::Unavailable) throw;
    fail(Code::Unimplemented, "only its compiled code could show that: {}", error.what());
  }
}

int rehearsal_main(Engine& engine, const CommandLine& line) {
  try {
    raise_descriptor_limit();
    const Candidate guest = read_candidate(line.guest_file);
    // The text is whole: the engine's file is already in it.
    const Options options = parse_options(engine.info(), read_file(line.options_file, kMaxOptionsSize));
    const std::string& stage = line.operands.at(0);
    if (stage == kInspect || stage == kWarm) {
      load_and_link(engine, guest, options, stage == kWarm ? Occasion::Warming : Occasion::Inspection);
    } else {
      compile_unit(engine, guest, options, line);
    }
  } catch (const Error& error) {
    write_all(kErrorFd, error.what(), "an error");
    ::_exit(kFirstErrorCode + static_cast<int>(error.code()));
  }
  ::_exit(0);  // As in a container, the engine is not destroyed.
}

}  // namespace wherry
