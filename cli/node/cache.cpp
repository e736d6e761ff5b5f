// `wherry cache list` and `wherry cache prune`.
#include <algorithm>
#include <array>
#include <ctime>
#include <filesystem>
#include <ranges>
#include <set>

#include "cache/store.h"
#include "io/terminal.h"
#include "node/commands.h"
#include "node/compiles.h"
#include "node/node.h"
#include "node/runtimes.h"
#include "oci/json.h"
#include "options/option_values.h"

namespace wherry::cli {
namespace {

using std::chrono::system_clock;

// The runtimes' folders, and the default one, which `ctr` uses. Opening a Store would create one that is missing.
std::set<std::string> existing_folders(const NodePaths& paths) {
  const ContainerdConfig config = Node::find(paths.config).load();
  std::set<std::string> folders{Options().cache_dir};
  const std::vector<Shim> shims = find_shims(paths.shim_dir);
  for (const Runtime& runtime : with_unregistered(find_runtimes(config, shims), shims)) {
    folders.insert(options_of(config, runtime).cache_dir);
  }
  std::erase_if(folders, [](const std::string& folder) { return !std::filesystem::exists(folder + "/entries"); });
  return folders;
}

std::string time_text(system_clock::time_point time) {
  const std::time_t seconds = system_clock::to_time_t(time);
  std::tm parts{};
  std::array<char, 32> written{};
  return {written.data(), std::strftime(written.data(), written.size(), "%FT%TZ", ::gmtime_r(&seconds, &parts))};
}

std::string total_text(const std::vector<Store::Entry>& entries) {
  std::uint64_t size = 0;
  for (const auto& entry : entries) size += entry.size;
  return text("{} {}, {}", entries.size(), entries.size() == 1 ? "entry" : "entries", size_text(size));
}

template <typename Value>
std::optional<Value> parse_flag(const char* flag, const std::string& value, Value (*parse)(std::string_view)) {
  try {
    return value.empty() ? std::nullopt : std::optional(parse(value));
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", flag, error.what());
  }
}

}  // namespace

void list_cache(const NodePaths& paths, bool as_json) {
  Json listing = Json::array();
  const std::set<std::string> folders = existing_folders(paths);
  for (const auto& folder : folders) {
    const Store store(folder);
    const std::vector<Store::Entry> entries = store.list();
    if (!as_json) say("{}: {}", folder, total_text(entries));
    for (const auto& [name, size, last_used] : entries | std::views::reverse) {
      const std::string image = store.label_of(name);
      listing.push_back({{"folder", folder},
                         {"name", name},
                         {"image", image},
                         {"tier", tier_of(name)},
                         {"state", "stored"},
                         {"size", size},
                         {"lastUsed", time_text(last_used)}});
      if (!as_json) say("  {}  {:>10}  {}  {}", time_text(last_used), size_text(size), name, quote(image));
    }
  }
  const std::vector<pb::JobRecord> jobs = current_jobs();
  if (!as_json && !jobs.empty()) say("Compiles:");
  for (const pb::JobRecord& job : jobs) {
    const auto [state, words] = state_of(job);
    listing.push_back({{"folder", job.cache_dir()},
                       {"name", job.entry()},
                       {"image", job.label()},
                       {"tier", tier_of(job.entry())},
                       {"state", state},
                       {"size", 0},
                       {"lastUsed", time_text(system_clock::now())},
                       {"detail", words}});
    if (!as_json) say("  {} to {} code: {}", quote(job.label()), tier_of(job.entry()), words);
  }
  if (as_json) {
    print_json(listing);
  } else if (folders.empty() && jobs.empty()) {
    say("Nothing has been compiled on this node.");
  }
}

void prune_cache(const NodePaths& paths, const PruneRequest& request) {
  auto keep = parse_flag("--keep", request.keep_size, parse_size);
  auto unused_for = parse_flag("--unused-for", request.unused_for, parse_duration);
  if (request.all) keep = ByteSize{0};
  if (!keep && !unused_for) unused_for = std::chrono::weeks(1);

  std::vector<Store::Entry> removed;
  for (const auto& folder : existing_folders(paths)) {
    const Store store(folder);
    for (const auto& entry : store.list()) {
      const auto idle = std::chrono::duration_cast<std::chrono::milliseconds>(system_clock::now() - entry.last_used);
      if (!unused_for || idle < *unused_for) break;
      store.remove(entry.name);
      removed.push_back(entry);
    }
    if (keep) std::ranges::move(store.prune(keep->bytes), std::back_inserter(removed));
  }
  say("Removed {}", total_text(removed));
}

}  // namespace wherry::cli
