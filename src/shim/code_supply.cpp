#include "shim/code_supply.h"

#include "guest/app.h"
#include "guest/later_code.h"
#include "guest/verdict.h"
#include "oci/image.h"
#include "oci/spec.h"
#include "source/candidate.h"
#include "sys/files.h"
#include "sys/span.h"
#include "sys/text.h"
#include "wherry/log.h"

namespace wherry {
namespace {

bool suits_quick_tier(const CompileUnit& unit, const Source& source, const Requester& requester) {
  const Format format = format_of(unit.inputs.front().blob);
  const bool is_part_of_app = is_app(source, requester.engine.info());
  // A module that listens runs for long, and could never change over.
  const bool listens = !requester.settings.options.listen.empty() && format != Format::Component && !is_part_of_app;
  const bool is_data = is_part_of_app && !is_wasm_layer(unit.inputs.front().media_type);
  return size_of(unit.inputs) >= CodeSupply::kLeastForQuickTier && !listens && !is_data;
}

// Unset if the engine's quick compiler cannot do it.
std::optional<Blob> quick_code(CodeCache& cache) {
  try {
    return cache.compile();
  } catch (const Error& error) {
    if (error.code() == Code::Cancelled || error.code() == Code::DeadlineExceeded) throw;
    return std::nullopt;
  }
}

}  // namespace

void CodeSupply::supply(const Requester& requester, const ProcessSpec& process) {
  const RuntimeContext guest = context_of({payload_.source, process.args, process.env}, requester.settings.options);
  const Compilation compilation = requester.engine.info().compilation;
  if (compilation == Compilation::None) {
    check_names(requester.engine, guest);
    return have_file_copied();
  }
  take_up_optimised_code(requester.settings.options);
  if (payload_.code.contains(kWholeSource)) return;

  std::vector<CompileUnit> missing = units_for(requester.engine, guest, fixed_sha256_);
  drop_supplied(missing);
  if (missing.empty()) return;
  Span span("compile");
  for (const CompileUnit& unit : missing) {
    if (const auto code = CodeCache(requester, unit.inputs).find()) payload_.code.emplace(unit.name, *code);
  }
  drop_supplied(missing);
  span.set("cache", missing.empty() ? "hit" : "miss");
  // With code at hand nothing is gained by looking, since the engine is about to link it.
  if (missing.empty()) return;
  check_names(requester.engine, guest);

  const bool may_go_ahead = !requester.settings.options.wait_for_compile;
  if (may_go_ahead && compilation == Compilation::Background) {
    log(LogLevel::Info, "interpreting, while the module is compiled in the background");
    for (const CompileUnit& unit : missing) CodeCache(requester, unit.inputs).compile_in_background({});
    return have_file_copied();
  }
  const auto quick = may_go_ahead && compilation == Compilation::Tiered ? compile_soonest(requester, missing)
                                                                        : std::vector<CompileUnit>();
  drop_supplied(missing);
  compile_optimised(requester, missing, false);
  if (quick.empty()) return;
  span.set("tier", "quick");
  optimise_later(requester, quick);
}

void CodeSupply::drop_supplied(std::vector<CompileUnit>& units) const {
  std::erase_if(units, [&](const CompileUnit& unit) { return payload_.code.contains(unit.name); });
}

std::vector<CompileUnit> CodeSupply::compile_soonest(const Requester& requester,
                                                     const std::vector<CompileUnit>& units) {
  std::vector<CompileUnit> quick;
  const auto take = [&](const CompileUnit& unit, Tier tier, const Blob& code) {
    payload_.code.emplace(unit.name, code);
    if (tier == Tier::Quick) quick.push_back(unit);
  };
  std::vector<const CompileUnit*> wanted;
  std::vector<CodeCache> caches;
  for (const CompileUnit& unit : units) {
    CodeCache cache(requester, unit.inputs,
                    suits_quick_tier(unit, source(), requester) ? Tier::Quick : Tier::Optimised);
    if (const auto found = cache.tier() == Tier::Quick ? cache.find() : std::nullopt) {
      take(unit, Tier::Quick, *found);
    } else {
      wanted.push_back(&unit);
      caches.push_back(std::move(cache));
    }
  }
  compile_together(caches, [&](std::size_t i) {
    const Tier tier = caches[i].tier();
    const auto code = tier == Tier::Quick ? quick_code(caches[i]) : caches[i].compile();
    // Its inputs may have become snapshots, and the optimised code must be of the same bytes.
    if (code) take({wanted[i]->name, caches[i].inputs()}, tier, *code);
  });
  return quick;
}

void CodeSupply::compile_optimised(const Requester& requester, const std::vector<CompileUnit>& units, bool afresh) {
  std::vector<CodeCache> caches;
  for (const CompileUnit& unit : units) {
    caches.emplace_back(requester, unit.inputs);
    if (afresh) caches.back().distrust_entry();
  }
  compile_together(caches, [&](std::size_t i) { payload_.code.insert_or_assign(units[i].name, caches[i].compile()); });
}

void CodeSupply::optimise_later(const Requester& requester, const std::vector<CompileUnit>& units) {
  LaterCodeSender sender;
  payload_.later_code = sender.take_jails_end();
  for (const CompileUnit& unit : units) {
    const CodeCache cache(requester, unit.inputs);
    cache.compile_in_background([sender, name = unit.name](const Blob& better) { sender.send(name, better); });
    awaited_entries_[unit.name] = cache.entry();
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
  const Span span("compile");
  compile_optimised(requester, units, is_damaged);
  return true;
}

}  // namespace wherry
