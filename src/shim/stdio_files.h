// Opening what a task's stdio URIs name. Wherever it can, the process gets the client's own FIFO, and the shim copies
// nothing.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "oci/spec.h"
#include "sys/process.h"

namespace wherry {

struct StdioUris {
  std::string input;
  std::string output;
  std::string error;
  bool terminal = false;
};

struct OutputFiles {
  Fd sink;
  Fd spare_reader;  // Keeps a FIFO writable while its client is away.
  bool is_file = false;
  Fd relayed;  // If set, what the shim must copy to the sink.
};

struct StdioFiles {
  Fd input;
  Fd spare_writer;   // Keeps the input from ending while its client is away.
  Fd relayed_input;  // If set, where the shim must copy the input to.
  std::array<OutputFiles, 2> outputs;
  bool shares_output = false;  // Stderr takes stdout's way, so that one file has both in the order of writing.
  Process logger;
  Fd console;
  std::array<Fd, 3> for_process;

  // Each fills `for_process`. `relay` keeps the process from holding the sinks themselves.
  void connect_streams(const ProcessSpec& process, bool relay = false);
  void connect_terminal(const std::optional<ConsoleSize>& size);

  std::array<int, 3> process_fds() const { return {for_process[0].get(), for_process[1].get(), for_process[2].get()}; }
};

// The id and namespace are for a logging program.
StdioFiles open_stdio(const StdioUris& uris, const std::string& id, const std::string& name_space,
                      const Cancellation* cancellation);

void resize_terminal(int console, ConsoleSize size);

}  // namespace wherry
