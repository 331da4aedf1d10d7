#include "runner/libllama.h"

#include <mutex>

namespace quantmill {
namespace {

thread_local std::string first_logged_error;

}  // namespace

void start_llama() {
  static std::once_flag once;
  std::call_once(once, [] {
    llama_log_set(
        [](ggml_log_level level, const char* text, void* /*user*/) {
          if (level == GGML_LOG_LEVEL_ERROR && first_logged_error.empty())
            first_logged_error = text;
        },
        nullptr);
    ggml_backend_load_all();
    llama_backend_init();
  });
  first_logged_error.clear();
}

std::string llama_complaint() {
  return first_logged_error.substr(0, first_logged_error.find('\n'));
}

}  // namespace quantmill
