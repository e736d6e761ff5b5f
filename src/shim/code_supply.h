// Gets a payload its compiled code from the node's cache, by the engine's way of compiling.
#pragma once

#include "jail/payload.h"
#include "options/options.h"
#include "rpc/roles.h"
#include "wherry/engine.h"

namespace wherry {

// It borrows all that it is given.
struct CodeSupply {
  // Adds what the payload lacks. With Compilation::Background, what is not cached is left out and compiled meanwhile.
  void supply(Payload& payload) const;

  // After the engine failed to load the payload. False if other code would not help.
  bool mend(Payload& payload, const Error& failure) const;

  const Engine& engine;
  Compilation compilation;
  Executables& executables;
  const Settings& settings;
  const Cancellation& cancellation;
};

}  // namespace wherry
