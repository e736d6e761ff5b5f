// The node's compile jobs, in the words of `cache list` and `doctor`.
#pragma once

#include <string>
#include <vector>

#include "cache/job_files.h"
#include "wherry/engine.h"

namespace wherry::cli {

struct JobState {
  const char* name;
  std::string words;
};

JobState state_of(const pb::JobRecord& job);
const char* tier_of(const std::string& entry);

std::vector<Finding> diagnose_compiles();

}  // namespace wherry::cli
