// What `wherry inspect` says of a Spin app. It shows no variable's value.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "oci/json.h"
#include "spin/app/app.h"

namespace wherry::cli {

Json describe_app(const spin::App& app);

// The same for people: labels, each with its lines.
std::vector<std::pair<std::string, std::vector<std::string>>> app_fields(const Json& report);

}  // namespace wherry::cli
