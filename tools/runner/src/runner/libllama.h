// libllama's headers, and its start.
#pragma once

#include <string>

// These headers give functions the names of structs.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
#include "ggml-backend.h"
#include "llama.h"
#pragma GCC diagnostic pop

namespace quantmill {

/// Loads the backends once, takes over the log, and forgets this thread's earlier errors.
void start_llama();

/// The first error that libllama logged on this thread. It gives its reasons nowhere else.
std::string llama_complaint();

}  // namespace quantmill
