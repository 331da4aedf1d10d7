// The files of the folder in which an output is written.
//
//   lock*       held by the run that has the output
//   journal     the fingerprint, then a checksum for each piece that was written
//   new-N       file N of the output
//   old-N       the file that had N's name, while a set is being published
//   publishing  the files' names, while a set is being published
//   failed      tells the other members of a team to stop
#pragma once

#include <cstddef>
#include <filesystem>

#include "quantmill/tools/plan.h"

namespace quantmill {

std::filesystem::path partial_file(const Output& output, std::size_t file);
std::filesystem::path displaced_file(const Output& output, std::size_t file);
std::filesystem::path journal_file(const Output& output);
std::filesystem::path publishing_file(const Output& output);
std::filesystem::path failure_file(const Output& output);

}  // namespace quantmill
