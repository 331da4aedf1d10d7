// quantmill-mpi: the same commands, with each plan divided among the ranks of an MPI job.
#include <fmt/core.h>

#include <exception>

#include "mpi_team.h"
#include "program.h"
#include "quantmill/os/streams.h"

namespace quantmill::mpi {
namespace {

/// For the other ranks: the code as one byte, and then the text.
std::string failure_message(const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  return static_cast<char>(error != nullptr ? error->code() : ErrorCode::kRefused) +
         std::string(failure.what());
}

int run_rank(MpiTeam& team, int argc, char** argv) {
  // Every rank learns of every failure, so one can speak for all.
  if (team.rank() != 0) silence_standard_streams();

  // All ranks meet once after planning, whether that ended with a plan or with an error.
  bool has_met = false;
  const auto meet = [&] {
    if (!team.has_threads()) {
      throw Error(ErrorCode::kUnsupported,
                  "this MPI library was built without support for threads");
    }
    has_met = true;
    const std::vector<std::string> failures = team.gather("");
    for (std::size_t rank = 0; rank < failures.size(); ++rank) {
      if (failures[rank].empty()) continue;
      throw Error(static_cast<ErrorCode>(failures[rank][0]),
                  fmt::format("rank {}: {}", rank, failures[rank].substr(1)));
    }
    return &team;
  };

  std::string failure =
      failure_message(Error(ErrorCode::kRefused, "it was given nothing to write"));
  const auto keep = [&](const std::exception& error) { failure = failure_message(error); };
  const int status = cli::run_program(argc, argv, {.meet_team = meet, .on_failure = keep});
  if (!has_met) team.gather(failure);
  return status;
}

}  // namespace
}  // namespace quantmill::mpi

// The command catches its own failures, and nothing else here throws but for a few bytes of memory.
// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) {
  quantmill::reserve_standard_streams();  // MPI opens files and sockets as it starts.
  quantmill::mpi::MpiTeam team(argc, argv);
  return quantmill::mpi::run_rank(team, argc, argv);
}
