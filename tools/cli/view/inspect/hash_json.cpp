#include "view/inspect/hash_json.h"

#include <utility>

namespace quantmill::cli {
namespace {

Json hash_json(const TensorHash& hash) {
  return {{"algorithm", hash_name(hash.kind)},
          {"tensor", hash.tensor ? Json(*hash.tensor) : Json()},
          {"hash", hash.hex}};
}

}  // namespace

Json hashes_json(std::span<const TensorHash> hashes) {
  Json list = Json::array();
  for (const TensorHash& hash : hashes) list.push_back(hash_json(hash));
  return list;
}

Json manifest_check_json(const ManifestCheck& check) {
  Json list = Json::array();
  for (const auto& [hash, verdict] : check.hashes) {
    list.push_back(hash_json(hash));
    list.back()["verdict"] = verdict_name(verdict);
  }
  return {{"ok", check.passed()},
          {"missing", check.missing},
          {"uncovered", check.uncovered},
          {"hashes", std::move(list)}};
}

}  // namespace quantmill::cli
