// Asking another program a question.
#pragma once

#include <string>
#include <vector>

namespace wherry::cli {

// What the program prints on stdout. If it fails, the error has its last words. An `input` of -1 is /dev/null.
std::string output_of(const std::vector<std::string>& args, int input = -1);

}  // namespace wherry::cli
