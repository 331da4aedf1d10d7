// quantmill hash --files
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "invocation.h"
#include "quantmill/tools/hash.h"

namespace quantmill::cli {

void print_file_sums(const Invocation& invocation, const std::vector<std::string>& files,
                     HashKind kind, int threads);

/// Checks the files that a list names, or only the given ones. The list "-" is standard input. With
/// a `kind`, other sums in the list do not count.
void check_file_sums(const Invocation& invocation, const std::string& list,
                     const std::vector<std::string>& files, std::optional<HashKind> kind,
                     int threads);

}  // namespace quantmill::cli
