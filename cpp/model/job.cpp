#include "model/job.h"

#include <array>

#include "base/environment.h"
#include "base/text.h"

namespace otel_gpu {
namespace {

struct Launcher {
  const char* rank;
  const char* local_rank;
  const char* world_size;
};

// The innermost comes first: srun may start torchrun.
constexpr auto kLaunchers = std::to_array<Launcher>({
    {"RANK", "LOCAL_RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE"},
    // Not SLURM_NTASKS, which a batch script's one process also has, beside SLURM_PROCID=0.
    {"SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP_NUM_TASKS"},
});
// The outermost comes first, as that is the id that people know their job by.
constexpr std::array kJobIds{"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "TORCHELASTIC_RUN_ID",
                             "PMIX_NAMESPACE"};
constexpr std::size_t kLongestId = 1024;

std::optional<int> count(const char* name) {
  const std::optional<int> number = environment_integer<int>(name);
  return number >= 0 ? number : std::nullopt;
}

}  // namespace

Job current_job() {
  Job job;
  for (const Launcher& launcher : kLaunchers) {
    const std::optional<int> rank = count(launcher.rank);
    const std::optional<int> world_size = count(launcher.world_size);
    if (!rank || rank >= world_size) continue;
    if (!job.rank) {
      job.rank = rank;
      job.world_size = world_size;
    }
    // `srun --mpi=pmi2`, or a script that copies Slurm's rank to RANK, sets no local rank.
    if (!job.local_rank && rank == job.rank && world_size == job.world_size)
      job.local_rank = count(launcher.local_rank);
  }
  for (const char* name : kJobIds) {
    const std::string_view id = trimmed(environment(name));
    if (job.id.empty() && id != "none") job.id = exportable(id, kLongestId);
  }
  return job;
}

}  // namespace otel_gpu
