// What a component does with a path. GuestFiles decides where it leads, and the kernel is then given a single name.
// The calls return an errno, or zero, and may come from several threads.
#pragma once

#include <functional>
#include <vector>

#include "bridge.h"
#include "wherry/guest_files.h"

namespace wherry {

class ComponentFiles {
 public:
  using Path = bridge::Path;
  using NewTime = bridge::NewTime;

  explicit ComponentFiles(const RuntimeContext& context) : files_(context) {}

  // May put another file in the place of a regular one that was found. `reads` is false if only its status is wanted.
  using Substitute = std::function<GuestFiles::Opened(GuestFiles::Opened found, bool reads)>;

  // Only this folder, read-only at `/`, or nothing if it is empty.
  ComponentFiles(Fd folder, Substitute substitute) : files_(std::move(folder)), substitute_(std::move(substitute)) {}

  std::vector<bridge::Preopen> preopens() const;

  int open(Path path, bridge::OpenRequest request, bridge::OpenFile* file) const;
  int inspect(Path path, bridge::OpenFile* file) const;
  int read_link(Path path, bridge::Sink<bridge::Text> target) const;

  int make_folder(Path path) const;
  int remove_folder(Path path) const;
  int remove_file(Path path) const;
  int rename(Path from, Path to) const;
  int link(Path from, Path to) const;
  int symlink(std::string_view target, Path path) const;
  int set_times_at(Path path, NewTime accessed, NewTime modified) const;
  int set_times(int fd, bool read_only, NewTime accessed, NewTime modified) const;

  void take_paths_literally() const { files_.take_paths_literally(); }

 private:
  GuestFiles::Start start_of(Path path) const;
  GuestFiles::Opened open_with(Path path, int flags) const;
  GuestFiles::Place place_to_change(Path path, GuestFiles::Last last = GuestFiles::Last::Entry) const;

  GuestFiles files_;
  Substitute substitute_;
};

}  // namespace wherry
