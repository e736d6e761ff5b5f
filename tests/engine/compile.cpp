#include "compile.h"

#include <sys/prctl.h>

#include <csignal>

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry::scripted {
namespace {

std::string_view word_for(const CompileJob& job) {
  constexpr std::string_view kMark = "compile:";
  const std::string_view module = as_chars(job.inputs.front().blob.bytes());
  const std::size_t mark = module.rfind(kMark);
  if (mark == std::string_view::npos) return "";
  const auto words = split(module.substr(mark + kMark.size()), '/');
  return job.tier == Tier::Quick ? words.front() : words.back();
}

// Its new name tells a test that the signal will not be lost.
void hold() {
  sigset_t go{};
  ::sigaddset(&go, SIGUSR1);
  ::sigprocmask(SIG_BLOCK, &go, nullptr);
  ::prctl(PR_SET_NAME, "held");
  while (::sigwaitinfo(&go, nullptr) < 0) {
  }
}

}  // namespace

void obey_module(const CompileJob& job) {
  const std::string_view word = word_for(job);
  if (word == "hold") hold();
  if (word == "fail") fail(Code::InvalidArgument, "refused as told");
  if (word == "bloat") job.write(as_bytes(std::string(8 << 20, ' ')));
  while (word == "spin") ::getppid();
  for (int file = 0; word == "flood" && file < 256; ++file) sealed_file("flood", std::string(1 << 20, ' ')).release();
}

}  // namespace wherry::scripted
