#include "file_finder.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <span>

namespace wherry::spin {
namespace {

namespace fs = std::filesystem;

using Parts = std::span<const std::string>;

// Links can make a small tree hold any number of paths.
constexpr std::size_t kMaxSteps = 20 * kMaxAppFiles;

// Each doubles the work of matching.
constexpr long kMaxRecursions = 4;

constexpr std::string_view kAnyFolders = "**";

bool has_wildcard(std::string_view text) { return text.find_first_of("*?[") != std::string_view::npos; }

std::vector<std::string> parts_of(const fs::path& path) { return {path.begin(), path.end()}; }

const std::string& read_path(const Field& field) {
  if (field.text().size() >= PATH_MAX || field.text().find('\0') != std::string::npos) field.refuse("is not a path");
  return field.text();
}

const std::string& read_pattern(const Field& field) {
  const std::vector<std::string> parts = parts_of(read_path(field));
  for (const std::string& part : parts) {
    if (part != kAnyFolders && part.find(kAnyFolders) != std::string::npos) {
      field.refuse("must have ** alone between slashes, as in static/**/*.css");
    }
  }
  if (std::ranges::count(parts, kAnyFolders) > kMaxRecursions) {
    field.refuse("has ** more than the limit of " + std::to_string(kMaxRecursions) + " times");
  }
  return field.text();
}

// Unlike in `files`, a `*` here matches slashes too.
bool is_excluded_by(const std::string& pattern, const std::string& path) {
  const std::size_t any = pattern.find("**/");
  if (any == std::string::npos) return ::fnmatch(pattern.c_str(), path.c_str(), FNM_NOESCAPE) == 0;
  return is_excluded_by(std::string(pattern).erase(any, 3), path) ||
         is_excluded_by(std::string(pattern).erase(any, 1), path);
}

bool leaves(const fs::path& relative) { return !relative.empty() && *relative.begin() == ".."; }

// Follows links. All zeros for what is not there.
struct stat status_of(const fs::path& path, const Field& asker) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0) return status;
  if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return {};
  const std::string cause = std::strerror(errno);
  asker.refuse("leads to " + quote(path.string()) + ", which cannot be read: " + cause, Code::FailedPrecondition);
}

}  // namespace

// For one entry of `files`.
class FileFinder::Search {
 public:
  Search(FileFinder& finder, const Field& entry, const std::vector<std::string>& excluded, FoundFiles& found)
      : finder_(finder), entry_(entry), excluded_(excluded), found_(found) {}

  void run() {
    if (entry_.json().is_string()) return find_pattern();
    if (!entry_.json().is_object()) entry_.refuse("must be a pattern, or a table with source and destination");
    entry_.allow_only({"source", "destination"});
    find_placement();
  }

 private:
  void find_pattern() {
    const std::string& pattern = read_pattern(entry_);
    const fs::path relative = (finder_.folder_ / pattern).lexically_normal().lexically_relative(finder_.folder_);
    if (const fs::path last = fs::path(pattern).filename(); leaves(relative) || last == "." || last == "..") {
      entry_.refuse("must name what lies inside the app's folder; for anything else, give a source and a destination");
    }
    if (finder_.listing_ == Listing::Nothing) return;

    const fs::path path = finder_.folder_ / relative;
    const mode_t mode = status_of(path, entry_).st_mode;
    if (S_ISREG(mode)) return add(relative, path);
    if (S_ISDIR(mode)) {
      // `spin registry push` repeats the folder's name, and so that is where its apps look.
      const fs::path parent = finder_.listing_ == Listing::ForImage ? relative : fs::path();
      return add_folder(path, parent / relative);
    }
    if (!has_wildcard(pattern)) refuse_missing(path);
    walk(finder_.folder_, "", parts_of(relative));
  }

  void find_placement() {
    const fs::path source = (finder_.folder_ / read_path(entry_["source"])).lexically_normal();
    const Field place = entry_["destination"];
    const fs::path destination = fs::path(read_path(place)).relative_path().lexically_normal();
    if (leaves(destination)) place.refuse("must not lead above /");
    if (finder_.listing_ == Listing::Nothing) return;

    const mode_t mode = status_of(source, entry_).st_mode;
    if (S_ISDIR(mode)) return add_folder(source, destination);
    if (!S_ISREG(mode)) refuse_missing(source);
    if (!destination.has_filename() || destination == ".") place.refuse("must end in a name, as its source is a file");
    add(destination, source);
  }

  [[noreturn]] void refuse_missing(const fs::path& path) const {
    entry_.refuse("names " + quote(path.string()) + ", which is no file or folder", Code::FailedPrecondition);
  }

  void add_folder(const fs::path& source, const fs::path& destination) { walk(source, destination, parts_of("**/*")); }

  // Adds the files that `parts` match below `source`, which the component sees at `destination`.
  void walk(const fs::path& source, const fs::path& destination, Parts parts) {
    if (++finder_.step_count_ > kMaxSteps) entry_.refuse("has too much to search", Code::ResourceExhausted);
    const struct stat status = status_of(source, entry_);
    if (parts.empty() && S_ISREG(status.st_mode) && !is_excluded(source)) add(destination, source);
    if (parts.empty() || !S_ISDIR(status.st_mode)) return;

    const std::string& part = parts.front();
    if (!has_wildcard(part)) return walk(source / part, destination / part, parts.subspan(1));
    if (part != kAnyFolders) {
      for (const std::string& name : names_in(source)) {
        const bool matches = ::fnmatch(part.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
        if (matches) walk(source / name, destination / name, parts.subspan(1));
      }
      return;
    }
    const Descent descent{status.st_dev, status.st_ino, parts.size()};
    if (!descents_.insert(descent).second) return;
    walk(source, destination, parts.subspan(1));
    for (const std::string& name : names_in(source)) walk(source / name, destination / name, parts);
    descents_.erase(descent);
  }

  std::vector<std::string> names_in(const fs::path& folder) {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator next(folder, error), end; !error && next != end; next.increment(error)) {
      names.push_back(next->path().filename());
    }
    if (error) {
      entry_.refuse("leads to " + quote(folder.string()) + ", which cannot be listed: " + error.message(),
                    Code::FailedPrecondition);
    }
    finder_.step_count_ += names.size();
    return names;
  }

  bool is_excluded(const fs::path& source) const {
    if (excluded_.empty()) return false;
    const std::string relative = source.lexically_normal().lexically_relative(finder_.folder_);
    return std::ranges::any_of(excluded_, [&](const std::string& each) { return is_excluded_by(each, relative); });
  }

  void add(const fs::path& destination, const fs::path& source) {
    const std::string path = source.lexically_normal();
    const auto [file, is_new] = found_.emplace(destination.lexically_normal(), path);
    if (file->second != path) {
      entry_.refuse("puts " + quote(path) + " at " + quote("/" + file->first) + ", where " + quote(file->second) +
                    " is already; leave one out with exclude_files");
    }
    if (is_new && ++finder_.file_count_ > kMaxAppFiles) {
      entry_.refuse("takes the app over the limit of " + std::to_string(kMaxAppFiles) + " files",
                    Code::ResourceExhausted);
    }
  }

  // A folder that a `**` is inside of. A link that leads back to one is not followed.
  using Descent = std::tuple<dev_t, ino_t, std::size_t>;

  FileFinder& finder_;
  const Field& entry_;
  const std::vector<std::string>& excluded_;
  FoundFiles& found_;
  std::set<Descent> descents_;
};

FoundFiles FileFinder::files_of(const Field& component) {
  std::vector<std::string> excluded;
  for (const Field& pattern : component["exclude_files"].items()) excluded.push_back(read_pattern(pattern));
  FoundFiles found;
  for (const Field& entry : component["files"].items()) Search(*this, entry, excluded, found).run();
  return found;
}

}  // namespace wherry::spin
