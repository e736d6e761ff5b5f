#include "shim/code_supply.h"

#include "guest/later_code.h"
#include "guest/verdict.h"
#include "oci/spec.h"
#include "source/candidate.h"
#include "sys/files.h"
#include "sys/span.h"
#include "sys/text.h"
#include "wherry/log.h"

namespace wherry {
namespace {

// A module that listens runs for long, and could never change over.
bool suits_quick_tier(const CompileUnit& unit, const Options& options) {
  const bool listens = !options.listen.empty() && format_of(unit.inputs.front().blob) != Format::Component;
  return size_of(unit.inputs) >= CodeSupply::kLeastForQuickTier && !listens;
}

// Unset if the engine's quick compiler cannot do it.
std::optional<Blob> quick_code(const Requester& requester, const CompileUnit& unit) {
  CodeCache cache(requester, unit.inputs, Tier::Quick);
  try {
    const auto found = cache.find();
    return found ? *found : cache.compile();
  } catch (const Error& error) {
    if (error.code() == Code::Cancelled || error.code() == Code::DeadlineExceeded) throw;
    return std::nullopt;
  }
}

}  // namespace

void CodeSupply::supply(const Requester& requester, const ProcessSpec& process) {
  const auto check_guest = [&] {
    const Candidate guest{payload_.source, process.args, process.env};
    check_names(requester.engine, context_of(guest, requester.settings.options));
  };
  const Compilation compilation = requester.engine.info().compilation;
  if (compilation == Compilation::None) {
    check_guest();
    return have_file_copied();
  }
  take_up_optimised_code(requester.settings.options);
  if (payload_.code.contains(kWholeSource)) return;

  const bool may_go_ahead = !requester.settings.options.wait_for_compile;
  std::optional<LaterCodeSender> later;
  for (const CompileUnit& unit : units_of(requester.engine, payload_.source, fixed_sha256_)) {
    if (payload_.code.contains(unit.name)) continue;
    Span span("compile");
    CodeCache cache(requester, unit.inputs);
    std::optional<Blob> code = cache.find();
    span.set("cache", code ? "hit" : "miss");
    // With code at hand nothing is gained by looking, since the engine is about to link it.
    if (!code) check_guest();
    if (!code && may_go_ahead && compilation == Compilation::Background) {
      log(LogLevel::Info, "interpreting, while the module is compiled in the background");
      cache.compile_in_background({});
      have_file_copied();
      continue;
    }
    if (!code && may_go_ahead && compilation == Compilation::Tiered &&
        suits_quick_tier(unit, requester.settings.options)) {
      code = quick_code(requester, unit);
      if (code) {
        span.set("tier", "quick");
        if (!later) payload_.later_code = later.emplace().take_jails_end();
        cache.compile_in_background(
            [sender = *later, name = unit.name](const Blob& better) { sender.send(name, better); });
        awaited_entries_[unit.name] = cache.entry();
      }
    }
    payload_.code.emplace(unit.name, code ? *code : cache.compile());
  }
}

void CodeSupply::take_up_optimised_code(const Options& options) {
  for (const auto& [unit, entry] : awaited_entries_) {
    if (const auto code = find_code(options.cache_dir, entry)) payload_.code.insert_or_assign(unit, *code);
  }
}

// The engine will read the source itself, so a file must not change or shrink under it.
void CodeSupply::have_file_copied() {
  const auto* file = std::get_if<File>(&payload_.source);
  if (file != nullptr && !fixed_sha256_ && !is_sealed(file->blob.fd())) payload_.file_copy = room_for(file->blob);
}

void CodeSupply::on_loaded() {
  if (payload_.file_copy) std::get<File>(payload_.source).blob = *std::exchange(payload_.file_copy, std::nullopt);
  payload_.later_code.reset();
}

bool CodeSupply::mend(const Requester& requester, const Error& failure) {
  const Compilation compilation = requester.engine.info().compilation;
  const bool is_damaged = failure.code() == Code::DataLoss;
  const bool cannot_interpret = failure.code() == Code::Unavailable && compilation == Compilation::Background;
  if (compilation == Compilation::None || (!is_damaged && !cannot_interpret)) return false;

  // The engine does not say which artifact it means, so damage concerns all that it was given, and the other failure
  // all that it was not.
  std::vector<CompileUnit> units = units_of(requester.engine, payload_.source, fixed_sha256_);
  std::erase_if(units, [&](const CompileUnit& unit) { return payload_.code.contains(unit.name) != is_damaged; });
  if (units.empty()) return false;
  if (is_damaged) {
    log(LogLevel::Warn, text("compiling again: {}", failure.what()));
  } else {
    log(LogLevel::Info, text("waiting for the compile: {}", failure.what()));
  }
  payload_.file_copy.reset();
  payload_.later_code.reset();
  awaited_entries_.clear();
  for (CompileUnit& unit : units) {
    const Span span("compile");
    CodeCache cache(requester, std::move(unit.inputs));
    payload_.code.insert_or_assign(unit.name, is_damaged ? cache.recompile() : cache.compile());
  }
  return true;
}

}  // namespace wherry
