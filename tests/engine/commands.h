// What the scripted engine can be told to do.
#pragma once

#include <string>
#include <string_view>

#include "wherry/engine.h"

namespace wherry::scripted {

// `command` is NAME or NAME=ARGUMENT. Returns one line about what it found.
std::string perform(std::string_view command, const RuntimeContext& context);

}  // namespace wherry::scripted
