"""`otel-gpu run` on two MPICH ranks with no Python in them, and nothing of otel-gpu's."""

import pytest
from devices.helpers import COMMAND
from sources.test_mpi import LAUNCH, calls, prefix

from support import programs
from support.fake_cuda import DOUBLES
from support.otlp import Data

SOURCE = """
#include <mpi.h>

#include <cstdio>

extern "C" int cuInit(unsigned flags);

int main(int count, char** arguments) {
  cuInit(0);
  MPI_Init(&count, &arguments);
  int sum = 1;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  std::puts(sum == 2 ? "right" : "wrong");
  return MPI_Finalize();
}
"""
MPICH = prefix("mpich")
MPIEXEC = [MPICH / "bin/mpiexec", *LAUNCH["mpich"].split(), "-n", 2]
STAGGERED = ["sh", "-c", 'sleep "$PMI_RANK" && exec "$@"', "sh"]


@pytest.fixture(scope="module")
def solver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("solver")
    (folder / "solver.cpp").write_text(SOURCE)
    libraries = MPICH / "lib/libmpi.so", DOUBLES / "libcuda.so", DOUBLES / "libcupti.so"
    link = f"-Wl,--no-as-needed,-rpath,{MPICH}/lib:{DOUBLES}"
    programs.run(["c++", f"-I{MPICH}/include", "solver.cpp", link, *libraries], cwd=folder)
    return folder / "a.out"


@pytest.mark.parametrize(
    "launch",
    [[COMMAND, "run", "--", *MPIEXEC], [*MPIEXEC, *STAGGERED, COMMAND, "run", "--"]],
    ids=["one run", "a run for each rank"],
)
def test_its_collectives_are_in_one_recording_and_joined_across_ranks(launch, solver, tmp_path):
    assert programs.run([*launch, solver], cwd=tmp_path).stdout.count("right") == 2
    (folder,) = tmp_path.iterdir()
    got = Data.from_recording(folder)
    for rank in 0, 1:
        assert calls(got, rank, "operation", "library", "size", "rank", "ranks") == [
            ("all_reduce", "mpi", 4, rank, 2),
            ("barrier", "mpi", None, rank, 2),
        ]
    assert calls(got, 0, "id") == calls(got, 1, "id")
    assert len(set(calls(got, 0, "id"))) == 2
    assert got.dropped == {}
