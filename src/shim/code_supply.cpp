#include "shim/code_supply.h"

#include "cache/code_cache.h"
#include "sys/span.h"
#include "sys/text.h"
#include "wherry/log.h"

namespace wherry {
namespace {

// The engine will read the source itself, so a file must not change or shrink under it.
void seal_file(Source& source, const Blob* sealed_copy = nullptr) {
  if (auto* file = std::get_if<File>(&source)) file->blob = sealed(sealed_copy != nullptr ? *sealed_copy : file->blob);
}

}  // namespace

void CodeSupply::supply(Payload& payload) const {
  if (compilation == Compilation::None) return seal_file(payload.source);
  if (payload.code.contains(kWholeSource)) return;
  for (CompileUnit& unit : units_of(engine, payload.source)) {
    if (payload.code.contains(unit.name)) continue;
    Span span("compile");
    CodeCache cache(engine, executables, settings, std::move(unit.inputs));
    const std::optional<Blob> found = cache.find();
    span.set("cache", found ? "hit" : "miss");
    if (found) {
      payload.code.emplace(unit.name, *found);
    } else if (compilation == Compilation::Required || settings.options.wait_for_compile) {
      payload.code.emplace(unit.name, cache.compile(&cancellation));
    } else {
      log(LogLevel::Info, "interpreting, while the module is compiled in the background");
      cache.compile_in_background();
      seal_file(payload.source, &cache.wasm());
    }
  }
}

bool CodeSupply::mend(Payload& payload, const Error& failure) const {
  const bool is_damaged = failure.code() == Code::DataLoss;
  const bool cannot_interpret = failure.code() == Code::Unavailable && compilation == Compilation::Background;
  if (compilation == Compilation::None || (!is_damaged && !cannot_interpret)) return false;

  // The engine does not say which artifact it means, so damage concerns all that it was given, and the other failure
  // all that it was not.
  std::vector<CompileUnit> units = units_of(engine, payload.source);
  std::erase_if(units, [&](const CompileUnit& unit) { return payload.code.contains(unit.name) != is_damaged; });
  if (units.empty()) return false;
  if (is_damaged) {
    log(LogLevel::Warn, text("compiling again: {}", failure.what()));
  } else {
    log(LogLevel::Info, text("waiting for the compile: {}", failure.what()));
  }
  for (CompileUnit& unit : units) {
    const Span span("compile");
    CodeCache cache(engine, executables, settings, std::move(unit.inputs));
    payload.code.insert_or_assign(unit.name,
                                  is_damaged ? cache.recompile(&cancellation) : cache.compile(&cancellation));
  }
  return true;
}

}  // namespace wherry
