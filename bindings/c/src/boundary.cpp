#include "boundary.h"

#include <fmt/core.h>

#include <filesystem>
#include <new>

namespace quantmill::c_interface {

int status_of_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    qm_set_last_error(error.what());
    return static_cast<int>(error.code());
  } catch (const std::bad_alloc&) {
    qm_set_last_error("out of memory");
    return QM_OUT_OF_MEMORY;
  } catch (const std::filesystem::filesystem_error& error) {
    qm_set_last_error(error.what());
    return QM_IO;
  } catch (...) {
    qm_set_last_error("an internal error in quantmill");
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

void refuse_type(std::int32_t id) {
  throw Error(ErrorCode::kUnknownType, fmt::format("{} is not the id of a live GGUF type", id));
}

}  // namespace quantmill::c_interface
