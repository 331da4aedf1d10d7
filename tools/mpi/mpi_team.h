// The ranks of an MPI job as a team.
#pragma once

#include <mutex>

#include "quantmill/tools/run.h"

namespace quantmill::mpi {

/// Starts and ends MPI. Files are written through MPI-IO, which takes the locks that make writes
/// from several hosts to one file safe on NFS, and uses a parallel file system's own driver.
class MpiTeam final : public Team {
 public:
  MpiTeam(int& argc, char**& argv);
  MpiTeam(const MpiTeam&) = delete;
  MpiTeam& operator=(const MpiTeam&) = delete;
  ~MpiTeam() override;

  /// Whether threads may take turns in MPI, without which no plan can be run.
  bool has_threads() const noexcept { return has_threads_; }

  std::size_t rank() const override { return rank_; }
  std::size_t size() const override { return size_; }
  std::vector<std::string> gather(const std::string& message) override;
  std::unique_ptr<OpenFile> open(const std::filesystem::path& path) override;

 private:
  int rank_ = 0;
  int size_ = 1;
  bool has_threads_ = false;
  std::mutex calls_;  ///< Threads take turns in MPI, which is all that every MPI-IO allows.
};

}  // namespace quantmill::mpi
