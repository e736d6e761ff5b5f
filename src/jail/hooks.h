// OCI hooks.
#pragma once

#include <sys/types.h>

#include <string>

#include "oci/spec.h"
#include "sys/deadline.h"

namespace wherry {

struct HookContext {
  const Spec& spec;
  const std::string& id;
  const std::string& bundle;
  pid_t pid = 0;
};

// Runs the stage's hooks in order. A failure is thrown, except that `poststop` logs it and goes on.
void run_hooks(const std::string& stage, const HookContext& context, const Cancellation* cancellation = nullptr);

}  // namespace wherry
