// The first process of a PID namespace gets only the signals that it handles, so the jail handles them itself.
#pragma once

namespace wherry {

// Makes each signal that would end an ordinary process end this one, with 128 plus its number.
void exit_on_signals();

// For the shim: sends a signal to a jail so that it has that effect, even if the engine catches or ignores it.
void signal_jail(int pidfd, int number);

// What a pod's sandbox container does: reap orphans until SIGTERM or SIGINT, then exit with 0.
void prepare_pause();
[[noreturn]] void run_pause();

}  // namespace wherry
