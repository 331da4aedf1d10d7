// What needs no handle: the last error, the version and the types.
#include "boundary.h"
#include "thread_text.h"

using namespace quantmill;
using namespace quantmill::c_interface;

namespace {

/// It has room for a few of the longest paths.
thread_local ThreadText<16384> last_error_line;

}  // namespace

const char* qm_last_error() { return last_error_line.c_str(); }

void qm_set_last_error(const char* message) { last_error_line.set(message); }

const char* qm_version() { return QUANTMILL_VERSION; }

const char* qm_type_name(int32_t type) {
  const TypeInfo* info = find_type(type);
  return info != nullptr ? info->name.data() : nullptr;
}

size_t qm_type_block_values(int32_t type) {
  const TypeInfo* info = find_type(type);
  return info != nullptr ? info->block_values : 0;
}

size_t qm_type_block_bytes(int32_t type) {
  const TypeInfo* info = find_type(type);
  return info != nullptr ? info->block_bytes : 0;
}

int32_t qm_type_from_name(const char* name) {
  const std::optional<DType> type = name != nullptr ? type_from_name(name) : std::nullopt;
  return type && is_gguf_type(*type) ? static_cast<int32_t>(*type) : -1;
}
