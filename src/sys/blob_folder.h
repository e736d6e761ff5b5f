// For a process that has no /proc.
#pragma once

namespace wherry {

// Makes Blob::path() the literal `folder`, which ends in a slash, followed by the descriptor's number.
void set_blob_folder(const char* folder);

}  // namespace wherry
