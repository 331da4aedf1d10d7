// quantmill-mpi: the same commands, with each plan divided among the ranks of an MPI job.
#include <fmt/core.h>

#include <exception>

#include "mpi_team.h"
#include "program.h"
#include "quantmill/os/streams.h"

namespace quantmill::mpi {
namespace {

int run_rank(MpiTeam& team, int argc, char** argv) {
  // Every rank learns of every failure, so one can speak for all.
  if (team.rank() != 0) silence_standard_streams();

  // All ranks meet once after planning, whether that ended with a plan or with an error.
  bool has_met = false;
  const auto meet = [&] {
    has_met = true;
    const std::vector<std::string> failures = team.gather("");
    for (std::size_t rank = 0; rank < failures.size(); ++rank) {
      if (failures[rank].empty()) continue;
      throw Error(ErrorCode::kRefused, fmt::format("rank {}: {}", rank, failures[rank]));
    }
    return &team;
  };

  int status = 0;
  std::string failure = "it was given nothing to write";
  try {
    status = cli::run_program(argc, argv, {.meet_team = meet});
  } catch (const std::exception& error) {
    failure = error.what();
    status = cli::report_failure(failure);
  }
  if (!has_met) team.gather(failure);
  return status;
}

}  // namespace
}  // namespace quantmill::mpi

int main(int argc, char** argv) {
  quantmill::reserve_standard_streams();  // MPI opens files and sockets as it starts.
  try {
    quantmill::mpi::MpiTeam team(argc, argv);
    return quantmill::mpi::run_rank(team, argc, argv);
  } catch (const std::exception& error) {
    return quantmill::cli::report_failure(error.what());
  }
}
