#include "cache/code_cache.h"

#include <sys/statvfs.h>

#include "cache/compiler.h"
#include "cache/locks.h"
#include "rpc/messages.h"
#include "sys/files.h"

namespace wherry {
namespace {

// Hardened nodes mount /var noexec, and code there cannot be mapped.
Blob for_mapping(const Blob& entry) {
  struct statvfs mount{};
  check(::fstatvfs(entry.fd(), &mount), "look at the cache's mount");
  return (mount.f_flag & ST_NOEXEC) != 0 ? copy_to_memory(entry, "compiled") : reopen_read_only(entry);
}

}  // namespace

CodeCache::CodeCache(const Engine& engine, Executables& executables, const Settings& settings,
                     std::vector<HashedInput> inputs)
    : engine_(engine),
      executables_(executables),
      settings_(settings),
      inputs_(std::move(inputs)),
      name_(entry_name(engine, settings.options, inputs_)),
      store_(try_open_store(settings.options.cache_dir)) {}

std::optional<Blob> CodeCache::find() const {
  const auto entry = store_ ? store_->find(name_) : std::nullopt;
  if (!entry) return std::nullopt;
  log(LogLevel::Debug, "cache hit");
  return for_mapping(*entry);
}

// A file may have changed since it was hashed, and an entry must be named for the very bytes that were compiled.
void CodeCache::seal_inputs() {
  inputs_ = sealed_copies(inputs_);
  name_ = entry_name(engine_, settings_.options, inputs_);
}

Blob CodeCache::compile(const Cancellation* cancellation) {
  // Waiting comes before copying, so that the node holds no more copies than it has compilers.
  for (;;) {
    CompileLocks locks;
    const std::string locked = name_;
    locks.lock_entry(locked, cancellation);
    if (auto code = find()) return *code;
    locks.take_slot(settings_.options.compile_jobs, kNever, cancellation);
    seal_inputs();
    if (name_ == locked) return compile_and_publish(cancellation);
  }
}

Blob CodeCache::recompile(const Cancellation* cancellation) {
  CompileLocks locks;
  locks.take_slot(settings_.options.compile_jobs, kNever, cancellation);
  seal_inputs();
  return compile_and_publish(cancellation);
}

Blob CodeCache::compile_and_publish(const Cancellation* cancellation) const {
  Blob code = run_compiler(executables_, engine_.info(), settings_, inputs_, cancellation);
  log(LogLevel::Info, "compiled");
  if (!store_) return code;
  try {
    store_->publish(name_, code, settings_.options.cache_size.bytes);
    // The published file is the one whose pages other replicas will share.
    if (const auto entry = store_->find(name_)) return for_mapping(*entry);
  } catch (const Error& error) {
    log(LogLevel::Warn, text("cannot store the compiled code in {}: {}", settings_.options.cache_dir, error.what()));
  }
  return code;
}

void CodeCache::compile_in_background() {
  if (!store_ || !CompileLocks().try_lock_entry(name_)) return;
  seal_inputs();
  RoleLaunch launch(executables_.command("", kBackgroundRole));
  launch.set_request(pass_inputs(launch, settings_, inputs_).SerializeAsString());
  spawn(launch.command).abandon();
}

void CodeCache::compile_unless_under_way() {
  CompileLocks locks;
  // A shim holds the lock for an instant to see whether it is free, so one failed attempt proves nothing.
  for (int attempt = 0; attempt < 5; ++attempt) {
    if (locks.try_lock_entry(name_)) {
      if (find()) return;
      locks.take_slot(settings_.options.compile_jobs, after(settings_.options.compile_timeout), nullptr);
      compile_and_publish(nullptr);
      return;
    }
    wait_for({}, after(std::chrono::milliseconds(20)));
  }
}

int background_main(const Engine& engine) {
  const auto request = decode<pb::CompileRequest>(enter_role(kBackgroundRole));
  const Settings settings(engine.info(), request.options(), to_map(request.annotations()));
  Executables executables;
  try {
    CodeCache(engine, executables, settings, take_inputs(request)).compile_unless_under_way();
  } catch (const Error& error) {
    log(LogLevel::Warn, error.what());
    return 1;
  }
  return 0;
}

}  // namespace wherry
