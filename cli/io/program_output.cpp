#include "io/program_output.h"

#include "sys/fail.h"
#include "sys/files.h"
#include "sys/process.h"

namespace wherry::cli {

std::string output_of(const std::vector<std::string>& args, int input) {
  const Fd output = memory_file("output");
  const RunResult result =
      run({.args = args, .env = own_environment(), .fds = {input, output.get()}}, after(std::chrono::minutes(2)));
  if (result.status.number() != 0) {
    const auto lines = split(result.output, '\n');
    fail(Code::Unknown, "{} {}: {}", args[0], result.status.describe(), lines.empty() ? "" : lines.back());
  }
  return read_at(output.get(), 0, stat_of(output.get()).st_size);
}

}  // namespace wherry::cli
