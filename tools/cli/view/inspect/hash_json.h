// Hashes of tensors in the output of --json.
#pragma once

#include <span>

#include "quantmill/tools/manifest.h"
#include "view/json.h"

namespace quantmill::cli {

Json hashes_json(std::span<const TensorHash> hashes);

Json manifest_check_json(const ManifestCheck& check);

}  // namespace quantmill::cli
