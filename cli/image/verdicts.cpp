#include "image/verdicts.h"

#include "io/interruption.h"
#include "oci/json.h"
#include "sys/files.h"

namespace wherry::cli {

Verdict ask_verdict(const Shim& shim, const Candidate& guest, const std::string& options, Depth depth) {
  const Fd answer = memory_file("verdict");
  const Fd options_file = sealed_file("options", options);
  Command command{.args = {shim.path}, .env = own_environment(), .fds = {-1, answer.get()}};
  const Fd guest_file = pass_candidate(command, guest);
  const char* action = depth == Depth::Names ? "check-names" : "check";
  command.args.insert(command.args.end(), {"-options", hand_over(command, options_file.get()), action});
  const RunResult result = run(command, kNever, &interruption());

  const Json json = Json::parse(read_at(answer.get(), 0, stat_of(answer.get()).st_size), nullptr, false);
  if (result.status.number() != 0 || !json.contains("runs")) {
    return {std::nullopt, text("its shim gave no verdict, and {}. {}", result.status.describe(), trim(result.output))};
  }
  Verdict verdict;
  read_member(json, "runs", verdict.runs);
  read_member(json, "reason", verdict.reason);
  return verdict;
}

}  // namespace wherry::cli
