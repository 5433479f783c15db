// Adds up the ranks of an MPI program. Rank 0 prints the sum, and how many ranks share its machine.
// With an argument, the last rank fails in that way while the others wait for it.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  int rank, size, sum, neighbours;
  MPI_Comm machine;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (argc > 1 && rank == size - 1) {
    if (strcmp(argv[1], "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 7);
    raise(SIGKILL);
  }
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_size(machine, &neighbours);
  if (rank == 0) printf("%d ranks, sum %d, %d here\n", size, sum, neighbours);
  return MPI_Finalize();
}
