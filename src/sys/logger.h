// Where wherry::log writes, and what each line says about its subject. Lines are logfmt.
#pragma once

#include <string>
#include <string_view>

#include "wherry/fd.h"
#include "wherry/log.h"

namespace wherry {

// Call once, before starting threads. `output` must be non-blocking. Until then nothing is logged.
void open_log(Fd output, LogLevel level, std::string pod);

void set_log_level(LogLevel level);
LogLevel log_level();
const std::string& log_pod();

// Another way into the log, for a child: it can neither read the log nor make this process's writes block.
Fd share_log();

void log_about(std::string_view container, LogLevel level, std::string_view message);

// Names the container that this thread's calls of wherry::log are about.
void set_log_subject(std::string container);
const std::string& log_subject();

}  // namespace wherry
