#include "preload.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <sstream>

#include "api.h"
#include "host_plugins.h"
#include "wherry/system.h"

namespace wherry::wasmedge {
namespace {

constexpr const char* kVariable = "WASMEDGE_WASINN_PRELOAD";

[[noreturn]] void refuse(const std::string& entry, const std::string& cause) {
  throw Error(Code::InvalidArgument, std::string(kVariable) + " entry \"" + entry + "\": " + cause);
}

std::string known_word(const std::string& entry, const std::string& kind, std::string word, const Names& known) {
  std::transform(word.begin(), word.end(), word.begin(), [](unsigned char c) { return std::tolower(c); });
  if (!known.contains(word)) refuse(entry, "the " + kind + " \"" + word + "\" is none of " + listed(known));
  return word;
}

void check_model(const std::string& entry, const std::string& path) {
  const std::string subject = "read " + path + " in the container: ";
  if (::access(path.c_str(), R_OK) != 0) refuse(entry, subject + last_error());
  if (!std::filesystem::is_regular_file(path)) refuse(entry, subject + "not a regular file");
}

// Returns the model's name.
std::string check_entry(const std::string& entry) {
  std::vector<std::string> fields;
  std::istringstream stream(entry);
  for (std::string field; std::getline(stream, field, ':');) fields.push_back(field);
  if (fields.size() < 4 || fields[0].empty()) refuse(entry, "expected NAME:BACKEND:DEVICE:PATH");

  const std::string backend =
      known_word(entry, "backend", fields[1],
                 {"autodetect", "bitnet", "chattts", "ggml", "mlx", "neuralspeed", "onnx", "openvino", "openvinogenai",
                  "piper", "pytorch", "pytorchaoti", "tensorflow", "tensorflowlite", "whisper"});
  known_word(entry, "device", fields[2], {"auto", "cpu", "gpu", "tpu"});
  if (backend == "ggml") {
    // It takes one path, colons and all.
    check_model(entry, entry.substr(fields[0].size() + fields[1].size() + fields[2].size() + 3));
  } else if (backend != "openvinogenai") {  // Whose fields are not all paths.
    for (std::size_t i = 3; i < fields.size(); ++i) check_model(entry, fields[i]);
  }
  return fields[0];
}

}  // namespace

bool preload_models(const RuntimeContext& context) {
  constexpr const char* kSpace = " \t\r\n";
  std::vector<std::string> entries;
  Names names;
  std::istringstream list(context.env(kVariable).value_or(""));
  for (std::string entry; std::getline(list, entry, ',');) {
    entry.erase(entry.find_last_not_of(kSpace) + 1).erase(0, entry.find_first_not_of(kSpace));
    if (entry.empty()) continue;
    if (!names.insert(check_entry(entry)).second) refuse(entry, "an earlier entry has the same name");
    entries.push_back(entry);
  }
  const std::vector<const char*> pointers = c_strings(entries);
  WasmEdge_PluginInitWASINN(pointers.data(), static_cast<std::uint32_t>(pointers.size()));
  return !entries.empty();
}

}  // namespace wherry::wasmedge
