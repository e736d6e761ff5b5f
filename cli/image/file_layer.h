// An ordinary layer, made of files and folders from this machine.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "image/writer.h"

namespace wherry::cli {

struct Placement {
  std::filesystem::path source;
  std::filesystem::path destination;  // Absolute, in the container.
  bool executable = false;            // Whatever the source's mode.
};

// From `SOURCE[:/DESTINATION]`. The default is the source's name under `/`, and a destination that ends in `/`
// receives a file under its own name.
Placement parse_placement(const std::string& argument);

struct FileLayer {
  ImageLayer layer;
  std::string diff_id;
};

// Everything belongs to root and is readable by all. The file `left_out`, the archive being written, is never added.
FileLayer make_file_layer(const std::vector<Placement>& placements, bool compress, const std::string& left_out);

}  // namespace wherry::cli
