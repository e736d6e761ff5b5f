#include "compile/code_cache.h"

#include "cache/job_files.h"
#include "compile/job.h"
#include "rpc/foreign_error.h"
#include "sys/fail.h"
#include "sys/sockets.h"
#include "wherry/log.h"

namespace wherry {
namespace {

// A job ends without an outcome if its file changes, or if it dies or gives up just as it is joined.
constexpr int kAttempts = 3;

// More than a node compiles at once. Each job that waits is a process, and a thread here.
constexpr std::size_t kMostJobsAtOnce = 32;

[[noreturn]] void fail_as(const pb::CompileFailure& failure, const std::string& name, const std::string& remark = "") {
  throw foreign_error(failure.code(), text("compile {}{}: {}", name, remark, failure.text()));
}

}  // namespace

CodeCache::CodeCache(const Requester& requester, std::vector<HashedInput> inputs, Tier tier)
    : requester_(requester),
      order_{requester.settings, std::move(inputs), tier},
      entry_(entry_name(requester.engine, order_)) {}

std::optional<Blob> CodeCache::find() const {
  auto code = find_code(order_.settings.options.cache_dir, entry_);
  if (code) log(LogLevel::Debug, "cache hit");
  return code;
}

void CodeCache::forget_failure() const { JobFiles(entry_, order_.settings.options).remove_unless_under_way(); }

void CodeCache::begin() {
  try {
    begun_ = join(Need::Now);
  } catch (const Error& error) {
    if (error.code() == Code::Cancelled) throw;
  }
}

Blob CodeCache::compile() {
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const auto ticket = begun_ ? std::exchange(begun_, nullptr) : join(Need::Now);
    if (!ticket) {
      if (auto code = find()) return *code;
      continue;
    }
    const std::optional<Ticket::Answer> answer = ticket->wait(requester_.deadline, requester_.cancellation);
    if (!answer) {
      fail(Code::DeadlineExceeded,
           "{} is still being compiled. That goes on, and the next attempt joins it; `wherry cache list` shows it",
           first_name());
    }
    if (answer->code) return *answer->code;
    if (answer->failure) fail_as(*answer->failure, first_name());
    // A file that changed between its hash and the compiler's copy may well do so again.
    take_snapshots(order_.inputs);
    entry_ = entry_name(requester_.engine, order_);
  }
  fail(Code::Unavailable, "compile {}: its job keeps being killed", first_name());
}

void CodeCache::compile_in_background(Ticket::Delivery deliver) const {
  try {
    const auto ticket = join(deliver ? Need::Later : Need::Stored);
    if (!deliver) return;
    if (ticket) return ticket->on_answer(std::move(deliver));
    if (const auto code = find()) deliver(*code);
  } catch (const Error& error) {
    if (error.code() == Code::Cancelled) throw;
    log(LogLevel::Warn, error.what());
  }
}

std::shared_ptr<Ticket> CodeCache::join(Need need) const {
  const Options& options = order_.settings.options;
  const JobFiles files(entry_, options);
  if (auto ticket = Ticket::find(files.key())) {
    if (need == Need::Now) ticket->hurry();
    return ticket;
  }

  Fd socket;
  const std::string job_label = label();
  while (!(socket = try_connect(files.socket()))) {
    if (const CompileLocks locks; files.try_lock(locks)) {
      if (!distrusts_entry_ && find_code(options.cache_dir, entry_)) return nullptr;
      socket = start_job(files, locks, job_label, need);
      break;
    }
    // Its job is just starting or ending.
    wait_for({}, after(std::chrono::milliseconds(1)), requester_.cancellation);
    if (Clock::now() >= requester_.deadline) fail(Code::DeadlineExceeded, "compile {}: its job is stuck", first_name());
  }
  if (need == Need::Now) Ticket::hurry(socket.get());

  const std::string description = text("{} to {} code", job_label, order_.tier == Tier::Quick ? "quick" : "optimised");
  log(LogLevel::Info, text("compiling {}{}", description, need == Need::Now ? "" : " in the background"));
  return Ticket::open({files.key(), options.cache_dir, entry_, description}, std::move(socket));
}

// Returns the connection, which is made first so that the job begins with its caller.
Fd CodeCache::start_job(const JobFiles& files, const CompileLocks& locks, const std::string& label, Need need) const {
  if (const auto record = files.record();
      record && is_backing_off(*record) && (record->state() == pb::JobRecord::FAILED || need == Need::Stored)) {
    const auto left =
        std::chrono::ceil<std::chrono::seconds>(std::chrono::milliseconds(record->retry_ms()) - record_time());
    fail_as(record->failure(), first_name(), text(" (as before; not tried again for {} s)", left.count()));
  }
  ::unlink(files.socket().c_str());
  const Fd listener = try_listen(files.socket());
  Fd socket = try_connect(files.socket());
  check(socket.get(), "connect to {}", files.socket());
  if (need == Need::Now) Ticket::hurry(socket.get());

  RoleLaunch launch(requester_.executables.command("", kJobRole));
  pb::JobRequest request;
  *request.mutable_compile() = pass_order(launch, order_);
  request.set_key(files.key());
  request.set_entry(entry_);
  request.set_label(label);
  request.set_listener_fd(launch.pass(listener.get()));
  request.set_locks_fd(launch.pass(locks.fd()));
  // Its callers log for it. Holding this one's log or folder would keep containerd from letting go of them.
  launch.withhold_log();
  launch.command.cwd = '/';
  launch.set_request(request.SerializeAsString());
  spawn(launch.command).abandon();
  return socket;
}

std::string CodeCache::first_name() const { return quote(order_.inputs.front().name); }

std::string CodeCache::label() const {
  const std::string image = requester_.image();
  const std::string& name = order_.inputs.front().name;
  return image.empty() ? name : text("{} ({})", image, name);
}

void compile_together(std::vector<CodeCache>& caches, const std::function<void(std::size_t)>& take) {
  for (std::size_t next = 0, begun = 0; next < caches.size(); ++next) {
    while (begun < std::min(caches.size(), next + kMostJobsAtOnce)) caches[begun++].begin();
    take(next);
  }
}

}  // namespace wherry
