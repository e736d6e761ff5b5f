#include "compile/job.h"

#include <algorithm>

#include "cache/job_files.h"
#include "cache/store.h"
#include "compile/callers.h"
#include "compile/compiler.h"
#include "compile/compiler_cgroup.h"
#include "compile/patience.h"
#include "rpc/messages.h"

namespace wherry {
namespace {

using std::chrono::milliseconds;

// A job that was killed leaves its files and its cgroup, and a failure is not remembered for ever.
void sweep() {
  const auto is_remembered = [](const JobFiles& job) {
    const milliseconds retry(job.record().value_or(pb::JobRecord()).retry_ms());
    return retry.count() != 0 && record_time() < retry + kLongestBackOff;
  };
  for (const JobFiles& job : JobFiles::all()) {
    if (const CompileLocks locks; job.try_lock(locks) && !is_remembered(job)) {
      if (is_on_node()) CompilerCgroup::remove(job.key());
      job.remove();
    }
  }
}

// So that no one module, least of all a small one, can empty the cache.
void require_fair_size(std::uint64_t size, std::uint64_t input_size, const Options& options) {
  if (size > options.cache_size.bytes / 2)
    fail(Code::ResourceExhausted, "its {} bytes are over half of cache_size", size);
  if (size > (4 << 20) + (64 * input_size))
    fail(Code::ResourceExhausted, "its {} bytes are out of all proportion to the module's {}", size, input_size);
}

class Job {
 public:
  Job(const Engine& engine, const pb::JobRequest& request)
      : lock_(Fd(request.locks_fd())),
        files_(request.key()),
        callers_(Fd(request.listener_fd())),
        order_(take_order(engine, request.compile())),
        options_(order_.settings.options),
        input_size_(size_of(order_.inputs)),
        place_(std::in_place, CompileLocks(), options_.compile_jobs, order_.tier, input_size_) {
    record_.set_setbacks(files_.record().value_or(pb::JobRecord()).setbacks());
    record_.set_entry(request.entry());
    record_.set_label(request.label());
    record_.set_cache_dir(options_.cache_dir);
  }

  void run(const Engine& engine) {
    std::optional<Compiler::Ending> ending;
    try {
      // Opened now, so that an upgrade while the job waits does not change its compiler.
      Executables executables;
      ending = see_through(executables.command(engine.info().compiler, kCompilerRole));
    } catch (const Error& error) {
      *answer_.mutable_failure() = failure_of(error);
    }
    compiler_.reset();
    place_.reset();
    finish(ending);
  }

 private:
  static pb::CompileFailure failure_of(const Error& error) {
    pb::CompileFailure failure;
    failure.set_code(static_cast<std::uint32_t>(error.code()));
    failure.set_text(error.what());
    return failure;
  }

  // Unset if the job is given up.
  std::optional<Compiler::Ending> see_through(const Command& command) {
    Patience patience;
    for (auto last = Clock::now();;) {
      if (auto ending = compiler_ ? compiler_->poll() : std::nullopt) return ending;
      const Demand demand = callers_.demand();
      const auto now = Clock::now();
      patience.pass(now - std::exchange(last, now), demand, compiler_.has_value());
      if (patience.has_outlasted(options_.compile_timeout)) {
        return Compiler::Rejected{{Code::ResourceExhausted, text("it took longer than compile_timeout, {} ms",
                                                                 options_.compile_timeout.count())}};
      }

      const auto verdict = place_->advance(demand, compiler_ ? compiler_->cpu_time() : std::chrono::nanoseconds());
      if (verdict == Place::Verdict::GiveUp || patience.is_forsaken()) return std::nullopt;
      if (verdict == Place::Verdict::Run) {
        keep_compiling(command);
        if (demand != Demand::Waited && cgroup_ && place_->is_node_hurried() && cgroup_->is_crowded())
          return std::nullopt;
      } else {
        compiler_.reset();
        // Its open file would keep the volume of a deleted pod alive.
        if (demand == Demand::None && std::ranges::count(order_.inputs, Origin::Changeable, &HashedInput::origin) > 0)
          return std::nullopt;
      }
      report(compiler_ ? pb::JobRecord::COMPILING : pb::JobRecord::QUEUED, demand == Demand::Waited);
      pause();
    }
  }

  void keep_compiling(const Command& command) {
    if (!compiler_ && !cgroup_ && is_on_node()) {
      try {
        cgroup_.emplace(files_.key(), options_, warnings_);
      } catch (const Error& error) {
        warnings_.push_back(text("compiling outside a cgroup: {}", error.what()));
      }
    }
    if (cgroup_) cgroup_->weigh(place_->priority(), place_->is_node_hurried());
    if (!compiler_) {
      compiler_.emplace(command, order_, cgroup_ ? &cgroup_->files() : nullptr);
      started_ = record_time();
    }
    if (!place_->is_on_trial()) order_.inputs.clear();
  }

  // Nothing tells of a lock that comes free. The pause grows with the wait, so it adds a small share at most.
  void pause() const {
    std::vector<pollfd> events = callers_.events();
    if (compiler_) std::ranges::copy(compiler_->events(), std::back_inserter(events));
    const milliseconds least(compiler_ ? 50 : 2);
    wait_for(events, after(std::clamp((record_time() - began_) / 20, least, milliseconds(100))));
  }

  void report(pb::JobRecord::State state, bool is_waited_for) {
    const bool is_new_state = record_.since_ms() == 0 || state != record_.state();
    if (!is_new_state && is_waited_for == record_.is_waited_for()) return;
    if (is_new_state) record_.set_since_ms(record_time().count());
    record_.set_state(state);
    record_.set_is_waited_for(is_waited_for);
    try {
      files_.write(record_);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a full /run must not fail a start.
    }
  }

  void remember(pb::JobRecord::State state, const Error& error) {
    *record_.mutable_failure() = failure_of(error);
    record_.set_setbacks(record_.setbacks() + 1);
    record_.set_retry_ms((record_time() + back_off(record_.setbacks(), record_time() - started_)).count());
    report(state, false);
  }

  void publish(const Blob& code) {
    try {
      require_fair_size(code.size(), input_size_, options_);
      const Store store(options_.cache_dir);
      store.publish(record_.entry(), code, options_.cache_size.bytes, record_.label());
      answer_.set_is_stored(true);
      if (order_.tier == Tier::Quick) return;
      store.remove(quick_name(record_.entry()));
      JobFiles(quick_name(record_.entry()), options_).remove_unless_under_way();
    } catch (const Error& error) {
      warnings_.push_back(text("cannot store the compiled code in {}: {}", options_.cache_dir, error.what()));
      remember(pb::JobRecord::UNSTORED, error);
    }
  }

  // The outcome is on the node before the socket goes, so whoever finds no job finds the code or the failure.
  void finish(const std::optional<Compiler::Ending>& ending) {
    const Blob* code = ending ? std::get_if<Blob>(&*ending) : nullptr;
    if (code != nullptr) {
      publish(*code);
      answer_.set_code_size(code->size());
    } else if (const auto* rejected = ending ? std::get_if<Compiler::Rejected>(&*ending) : nullptr) {
      *answer_.mutable_failure() = failure_of(rejected->error);
      remember(pb::JobRecord::FAILED, rejected->error);
    }
    answer_.set_queued_ms((started_ - began_).count());
    answer_.set_took_ms((record_time() - started_).count());
    for (std::string& warning : warnings_) answer_.add_warnings(std::move(warning));
    ::unlink(files_.socket().c_str());
    callers_.answer(answer_, code != nullptr ? code->fd() : -1);
    cgroup_.reset();
    if (record_.retry_ms() == 0) files_.remove();
  }

  const CompileLocks lock_;
  const JobFiles files_;
  Callers callers_;
  CompileOrder order_;
  const Options& options_;
  const std::uint64_t input_size_;
  std::optional<Place> place_;
  std::optional<CompilerCgroup> cgroup_;
  std::optional<Compiler> compiler_;

  const milliseconds began_ = record_time();
  milliseconds started_ = began_;
  pb::JobRecord record_;
  pb::JobAnswer answer_;
  std::vector<std::string> warnings_;
};

}  // namespace

int job_main(const Engine& engine) {
  const auto request = decode<pb::JobRequest>(enter_role(kJobRole));
  // It has a connection from each replica.
  raise_descriptor_limit();
  Job(engine, request).run(engine);
  sweep();
  return 0;
}

}  // namespace wherry
