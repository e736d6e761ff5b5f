#include "source/candidate.h"

#include "oci/json.h"
#include "source/entrypoint.h"
#include "sys/files.h"

namespace wherry {
namespace {

Json pass_blob(Command& command, const Blob& blob) {
  hand_over(command, blob.fd());
  return {{"fd", command.fds.size() - 1}, {"size", blob.size()}};
}

Blob take_blob(const Json& json) { return {member_as<int>(json, "fd"), member_as<std::size_t>(json, "size")}; }

Json pass_source(Command& command, const Source& source) {
  if (const auto* file = std::get_if<File>(&source)) {
    return {{"path", file->path.string()}, {"blob", pass_blob(command, file->blob)}};
  }
  const Oci& image = std::get<Oci>(source);
  Json passed{{"entry", image.entry}};
  for (const auto& [descriptor, blob] : image.layers) {
    passed["layers"].push_back({{"mediaType", descriptor.media_type},
                                {"digest", descriptor.digest},
                                {"annotations", descriptor.annotations},
                                {"blob", pass_blob(command, blob)}});
  }
  return passed;
}

Source take_source(const Json& json) {
  if (json.contains("path")) return File{member_as<std::string>(json, "path"), take_blob(member(json, "blob"))};
  Oci image{{}, member_as<std::size_t>(json, "entry")};
  for (const Json& layer : member(json, "layers")) {
    const Blob blob = take_blob(member(layer, "blob"));
    image.layers.push_back({{member_as<std::string>(layer, "mediaType"), member_as<std::string>(layer, "digest"),
                             blob.size(), member_as<std::map<std::string, std::string>>(layer, "annotations")},
                            blob});
  }
  if (image.entry >= image.layers.size()) fail(Code::InvalidArgument, "the guest's description names no Wasm");
  return image;
}

}  // namespace

RuntimeContext context_of(const Candidate& candidate, Options options) {
  const std::string root(1, '/');
  RuntimeContext::Parts parts{candidate.args,
                              guest_environment(candidate.env, root),
                              root,
                              make_entrypoint(candidate.args, candidate.source),
                              std::nullopt,
                              std::move(options),
                              {},
                              candidate.code};
  if (auto whole = parts.artifacts.extract("")) parts.compiled = std::move(whole.mapped());
  return RuntimeContext(std::move(parts));
}

std::string hand_over(Command& command, int fd) {
  command.fds.resize(std::max<std::size_t>(command.fds.size(), STDERR_FILENO + 1), -1);
  command.fds.push_back(fd);
  return fd_path(static_cast<int>(command.fds.size()) - 1);
}

Fd pass_candidate(Command& command, const Candidate& candidate) {
  Json json{{"source", pass_source(command, candidate.source)}, {"args", candidate.args}, {"env", candidate.env}};
  for (const auto& [name, blob] : candidate.code) json["code"][name] = pass_blob(command, blob);
  if (candidate.root) json["root"] = pass_blob(command, *candidate.root);
  Fd file = sealed_file("guest", json.dump(-1, ' ', false, Json::error_handler_t::replace));
  command.args.insert(command.args.end(), {"-guest", hand_over(command, file.get())});
  return file;
}

Candidate read_candidate(const std::string& path) {
  const Json json = parse_json(read_file(path), "the guest's description");
  Candidate candidate{take_source(member(json, "source"))};
  read_member(json, "args", candidate.args);
  read_member(json, "env", candidate.env);
  for (const auto& [name, blob] : member(json, "code").items()) candidate.code.emplace(name, take_blob(blob));
  if (json.contains("root")) candidate.root = take_blob(member(json, "root"));
  return candidate;
}

}  // namespace wherry
