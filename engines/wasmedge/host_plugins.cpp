#include "host_plugins.h"

#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <fstream>
#include <iomanip>
#include <random>
#include <sstream>

#include "child.h"
#include "files.h"
#include "plugin.h"
#include "wherry/log.h"

namespace wherry::wasmedge {
namespace {

namespace fs = std::filesystem;

// Ends an entry, so that one which a power cut left short is not believed.
constexpr std::string_view kEnd = "\nend\n";

void store(const fs::path& entry, const std::string& contents) {
  std::error_code error;
  for (const fs::path& folder : {entry.parent_path().parent_path(), entry.parent_path()}) ::mkdir(folder.c_str(), 0700);
  const fs::path draft = entry.string() + "." + std::to_string(std::random_device()());
  std::ofstream(draft, std::ios::binary) << contents;
  fs::rename(draft, entry, error);
  if (!error) return;
  log(LogLevel::Warn, "write the plugin index " + entry.string() + ": " + error.message());
  fs::remove(draft, error);
}

void print(const char* status, std::string path, std::string text) {
  for (std::string* field : {&path, &text}) {
    std::replace_if(field->begin(), field->end(), [](unsigned char c) { return std::iscntrl(c) != 0; }, '?');
  }
  std::printf("%s\t%s\t%s\n", status, path.c_str(), text.c_str());
}

}  // namespace

std::string pack(const Names& names) {
  std::ostringstream packed;
  for (const std::string& name : names) packed << std::quoted(name) << '\n';
  return packed.str();
}

Names unpack(const std::string& packed) {
  std::istringstream stream(packed);
  Names names;
  for (std::string name; stream >> std::quoted(name);) names.insert(name);
  return names;
}

std::string listed(const Names& names, const std::string& quotes) {
  std::string text;
  for (const std::string& name : names)
    text.append(text.empty() ? "" : ", ").append(quotes).append(name).append(quotes);
  return text;
}

Names indexed_imports(const fs::path& file, const fs::path& cache_dir) {
  const fs::path entry = cache_dir / "plugins" / std::to_string(fs::hash_value(file));
  const std::string heading = file.string() + "\n" + revision_of(file) + "\n" + WasmEdge_VersionGet() + "\n";
  if (const std::string kept = contents_of(entry); kept.starts_with(heading) && kept.ends_with(kEnd)) {
    return unpack(kept.substr(heading.size(), kept.size() - heading.size() - kEnd.size()));
  }
  const std::string packed = in_child("load it", [&] {
    Names names;
    for (const Instance* instance : Plugin(file).instantiate()) names.insert(import_name(instance));
    return pack(names);
  });
  store(entry, heading + packed + std::string(kEnd));
  return unpack(packed);
}

void print_host_plugins(const fs::path& cache_dir, std::span<char*> folders) {
  for (const char* folder : folders) {
    try {
      for (const fs::path& file : plugin_files(folder)) {
        try {
          const Names imports = indexed_imports(file, cache_dir);
          if (!imports.empty()) print("ok", file, listed(imports));
        } catch (const Error& error) {
          print("error", file, error.what());
        }
      }
    } catch (const Error& error) {
      print("error", folder, error.what());
    }
  }
}

}  // namespace wherry::wasmedge
