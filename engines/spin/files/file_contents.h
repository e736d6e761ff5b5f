// Where the bytes of an app's files are: in a layer, in an unpacked archive, in the locked app or in the container.
#pragma once

#include <ctime>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <variant>

#include "../app/app.h"
#include "copies.h"
#include "wherry/guest_files.h"

namespace wherry::spin {

class FileContents {
 public:
  // Bytes without a descriptor. Their time is that of the layer which they came in.
  struct Loose {
    Bytes bytes;
    timespec modified{};
  };
  struct Whole {
    int fd = -1;
  };
  using Location = std::variant<Loose, Whole, ByPath>;

  // The context must outlive this.
  explicit FileContents(const RuntimeContext& context) : context_(context) {}

  // Unset if the image has no such content.
  std::optional<Location> locate(const Content& content);

  void end_locating() { by_digest_.reset(); }

  // From any thread, once all is located. Unless `reads`, only the result's status will be asked for.
  GuestFiles::Opened open(const Location& location, bool reads);

 private:
  const std::map<std::string, Location>& by_digest();

  const RuntimeContext& context_;
  std::optional<std::map<std::string, Location>> by_digest_;
  std::deque<std::string> inlined_;
  std::optional<GuestFiles> container_;
  Copies copies_;
};

}  // namespace wherry::spin
