#include "image/platforms.h"

#include <map>

namespace wherry::cli {

std::optional<int> rank_of(const Json& platform) {
  static const std::map<std::string, std::string> aliases{
      {"x86_64", "amd64"}, {"x86-64", "amd64"}, {"aarch64", "arm64"}, {"i386", "386"}, {"armhf", "arm"}};
  static const std::map<std::string, std::string> narrower{{"amd64", "386"}, {"arm64", "arm"}};
  const Platform host = Platform::host();
  const auto os = member_as<std::string>(platform, "os");
  if (!os.empty() && os != host.os) return std::nullopt;

  auto architecture = member_as<std::string>(platform, "architecture");
  if (aliases.contains(architecture)) architecture = aliases.at(architecture);
  const auto variant = member_as<std::string>(platform, "variant");
  const bool is_baseline = variant.empty() || variant == (architecture == "arm64" ? "v8" : "v1");
  if (architecture == host.architecture && is_baseline) return 0;
  if (narrower.contains(host.architecture) && architecture == narrower.at(host.architecture)) return 1;
  return std::nullopt;
}

std::vector<RankedEntry> ranked_entries(std::string_view index) {
  constexpr int kNoPlatform = 2;
  const std::vector<IndexEntry> entries = parse_index(index);
  const Json json = parse_json(index, "the image index");
  std::vector<RankedEntry> ranked;
  for (const Json& manifest : member(json, "manifests")) {
    const IndexEntry& entry = entries.at(ranked.size());
    ranked.push_back({entry, entry.platform ? rank_of(member(manifest, "platform")) : kNoPlatform});
  }
  return ranked;
}

const IndexEntry* best_entry(const std::vector<RankedEntry>& entries) {
  const RankedEntry* best = nullptr;
  for (const RankedEntry& each : entries) {
    if (each.rank && (best == nullptr || each.rank < best->rank)) best = &each;
  }
  return best != nullptr ? &best->entry : nullptr;
}

std::string text_of(const Platform& platform) { return text("{}/{}", platform.os, platform.architecture); }

}  // namespace wherry::cli
