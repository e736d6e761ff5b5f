#include "shim/stdio_files.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

struct Uri {
  std::string scheme;
  std::string path;
  std::string query;
};

Uri parse_uri(const std::string& uri) {
  const auto separator = uri.find("://");
  if (uri.starts_with('/') || separator == std::string::npos) return {"fifo", uri, ""};
  const std::string rest = uri.substr(separator + 3);
  const std::string path = rest.substr(0, rest.find('?'));
  return {uri.substr(0, separator), percent_decode(path), rest.substr(std::min(rest.size(), path.size() + 1))};
}

Fd open_blocking(const std::string& path, int flags) {
  Fd fd = open_file(path, flags | O_NONBLOCK | O_NOCTTY);
  set_blocking(fd.get(), true);
  return fd;
}

void open_output(const Uri& uri, OutputFiles& output) {
  if (uri.scheme == "file") make_dirs(std::filesystem::path(uri.path).parent_path(), 0755);
  output.is_file = !std::filesystem::is_fifo(uri.path);
  if (!output.is_file) output.spare_reader = open_file(uri.path, O_RDONLY | O_NONBLOCK);
  output.sink = uri.scheme == "file" ? open_file(uri.path, O_WRONLY | O_APPEND | O_CREAT, 0644)
                                     : open_blocking(uri.path, O_WRONLY | O_APPEND);
}

void start_logger(const Uri& uri, std::vector<std::string> env, StdioFiles& files, const Cancellation* cancellation) {
  Pipe output = make_pipe();
  Pipe error = make_pipe();
  Pipe ready = make_pipe();
  Command command{.args = {uri.path},
                  .env = std::move(env),
                  .fds = {-1, -1, -1, output.read.get(), error.read.get(), ready.write.get()}};
  std::string query = uri.query;
  std::ranges::replace(query, '+', ' ');
  for (const auto pair : split(query, '&')) {
    const auto key = pair.substr(0, pair.find('='));
    command.args.push_back(percent_decode(key));
    command.args.push_back(percent_decode(pair.substr(std::min(pair.size(), key.size() + 1))));
  }
  files.logger = spawn(command);
  files.outputs[0].sink = std::move(output.write);
  files.outputs[1].sink = std::move(error.write);

  ready.write.reset();
  wait_readable(ready.read.get(), kNever, cancellation);
  if (char byte = 0; ::read(ready.read.get(), &byte, 1) != 1 && uri.scheme == "binary-v2") {
    fail(Code::Unavailable, "the logging program {} never said that it was ready", uri.path);
  }
}

}  // namespace

StdioFiles open_stdio(const StdioUris& uris, const std::string& id, const std::string& name_space,
                      const Cancellation* cancellation) {
  StdioFiles files;
  if (!uris.input.empty()) {
    const std::string path = parse_uri(uris.input).path;
    files.input = open_blocking(path, O_RDONLY);
    if (S_ISFIFO(stat_of(files.input.get()).st_mode)) files.spare_writer = open_file(path, O_WRONLY | O_NONBLOCK);
  }
  const Uri output = parse_uri(uris.output);
  if (output.scheme == "binary" || output.scheme == "binary-v2") {
    start_logger(output, {"CONTAINER_ID=" + id, "CONTAINER_NAMESPACE=" + name_space}, files, cancellation);
  } else if (output.scheme == "file") {
    open_output(output, files.outputs[0]);
    files.shares_output = true;
  } else if (output.scheme == "fifo") {
    const Uri error = parse_uri(uris.error);
    if (!output.path.empty()) open_output(output, files.outputs[0]);
    // A terminal has one output. containerd's client names a second FIFO all the same, and never creates it.
    if (!error.path.empty() && !uris.terminal) open_output(error, files.outputs[1]);
  } else {
    fail(Code::InvalidArgument, "stdout has the scheme {}; Wherry knows fifo, file, binary and binary-v2",
         quote(output.scheme));
  }
  return files;
}

void StdioFiles::connect_streams(const ProcessSpec& process, bool relay) {
  // Policies let a container use the runtime's pipes, but not the FIFOs of its clients.
  const bool is_labelled = !process.selinux_label.empty();
  if (input && is_labelled) {
    Pipe pipe = make_pipe();
    for_process[0] = std::move(pipe.read);
    relayed_input = std::move(pipe.write);
  } else if (input) {
    for_process[0] = duplicate(input.get());
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs.at(i).sink) continue;
    // With a file's own descriptor a container could rewrite its log.
    if (relay || is_labelled || outputs.at(i).is_file) {
      Pipe pipe = make_pipe();
      outputs.at(i).relayed = std::move(pipe.read);
      for_process.at(i + 1) = std::move(pipe.write);
    } else {
      for_process.at(i + 1) = duplicate(outputs.at(i).sink.get());
    }
  }
  if (shares_output) for_process[2] = duplicate(for_process[1].get());
}

void StdioFiles::connect_terminal(const std::optional<ConsoleSize>& size) {
  console = open_file("/dev/ptmx", O_RDWR | O_NOCTTY);
  check(::unlockpt(console.get()), "unlock a terminal");
  if (size) resize_terminal(console.get(), *size);
  const Fd terminal(check(::ioctl(console.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), "open a terminal"));
  for (auto& fd : for_process) fd = duplicate(terminal.get());
}

void resize_terminal(int console, ConsoleSize size) {
  const winsize window{static_cast<unsigned short>(size.height), static_cast<unsigned short>(size.width), 0, 0};
  check(::ioctl(console, TIOCSWINSZ, &window), "resize the terminal");
}

}  // namespace wherry
