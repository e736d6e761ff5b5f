#include "node/compiles.h"

#include "cache/inputs.h"
#include "sys/text.h"

namespace wherry::cli {

JobState state_of(const pb::JobRecord& job) {
  const auto seconds_to = [](std::uint64_t time) {
    return std::chrono::abs(
               std::chrono::duration_cast<std::chrono::seconds>(std::chrono::milliseconds(time) - record_time()))
        .count();
  };
  const char* purpose = job.is_waited_for() ? "" : " in the background";
  const std::string setback =
      text("not tried again for {} s: {}", seconds_to(job.retry_ms()), quote(job.failure().text()));
  switch (job.state()) {
    case pb::JobRecord::QUEUED:
      return {"queued", text("queued{} for {} s", purpose, seconds_to(job.since_ms()))};
    case pb::JobRecord::COMPILING:
      return {"compiling", text("compiling{} for {} s", purpose, seconds_to(job.since_ms()))};
    case pb::JobRecord::FAILED:
      return {"failed", "failed, and " + setback};
    default:
      return {"unstored", "compiled but not stored, and " + setback};
  }
}

const char* tier_of(const std::string& entry) { return entry.ends_with(quick_name("")) ? "quick" : "optimised"; }

std::vector<Finding> diagnose_compiles() {
  std::vector<Finding> findings;
  for (const pb::JobRecord& job : current_jobs()) {
    // A guest that the quick compiler cannot take merely waits for the other.
    if (is_backing_off(job) && job.entry().ends_with(quick_name(""))) continue;
    Finding& finding = findings.emplace_back(
        Finding{Finding::Level::Ok, "compile", text("{}: {}", quote(job.label()), state_of(job).words)});
    if (is_backing_off(job)) {
      finding.level = Finding::Level::Warning;
      finding.remedy = "mend the cause; `wherry cache warm` tries again at once";
    } else if (job.state() == pb::JobRecord::QUEUED && job.is_waited_for()) {
      finding.level = Finding::Level::Warning;
      finding.remedy = "a container waits behind other compiles; raise compile_jobs, or warm the cache beforehand";
    }
  }
  return findings;
}

}  // namespace wherry::cli
