#include "boundary.h"

#include <fmt/core.h>

#include <new>

namespace quantmill::c_interface {
namespace {

// Copying an Error shares its message and cannot fail, as copying a string could.
thread_local std::optional<Error> last_error;
thread_local const char* last_message = "";

}  // namespace

int status_of_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    last_message = last_error.emplace(error).what();
    return static_cast<int>(error.code());
  } catch (const std::bad_alloc&) {
    last_message = "out of memory";
    return QM_OUT_OF_MEMORY;
  } catch (...) {
    last_message = "an internal error in quantmill";
    return QM_INTERNAL;
  }
}

void refuse_null(const char* name) {
  throw Error(ErrorCode::kInvalidArgument, fmt::format("{} is NULL", name));
}

void check_index(std::size_t index, std::size_t count, const char* things) {
  if (index < count) return;
  throw Error(ErrorCode::kOutOfRange,
              fmt::format("index {} is not within {} {}", index, count, things));
}

}  // namespace quantmill::c_interface

using namespace quantmill;
using namespace quantmill::c_interface;

const char* qm_last_error() { return last_message; }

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
