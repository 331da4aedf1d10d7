// What info, verify, hash and diff have in common.
#pragma once

#include <string>

#include "invocation.h"
#include "quantmill/tools/source/open_model.h"

namespace quantmill::cli {

inline constexpr const char* kInspectedHelp = "GGUF or safetensors: a file, shard, index or folder";

inline OpenedModel open_and_warn(const Invocation& invocation, const std::string& path,
                                 bool shard_only = false) {
  OpenedModel opened = open_to_inspect(path, shard_only);
  for (const std::string& line : opened.faults) invocation.warn(line);
  for (const std::string& line : opened.warnings) invocation.warn(line);
  return opened;
}

}  // namespace quantmill::cli
