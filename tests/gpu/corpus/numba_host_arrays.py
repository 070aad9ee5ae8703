"""Plays Life with a Numba kernel that is given NumPy arrays, and so copies around each launch."""

import numpy

numpy.row_stack = numpy.vstack  # numba-cuda still uses this alias, which NumPy 2.5 has dropped.
from numba import cuda  # noqa: E402

SIZE = 256


@cuda.jit(device=True)
def alive_around(board, row, column):
    alive = -board[row, column]
    for down in range(-1, 2):
        for across in range(-1, 2):
            alive += board[(row + down) % SIZE, (column + across) % SIZE]
    return alive


@cuda.jit
def advance(board, following):
    row, column = cuda.grid(2)
    alive = alive_around(board, row, column)
    following[row, column] = 1 if alive == 3 or (alive == 2 and board[row, column] == 1) else 0


board = numpy.random.default_rng(0).integers(2, size=(SIZE, SIZE))
following = numpy.empty_like(board)
for turn in range(3):
    for _ in range(10):
        advance[(SIZE // 16, SIZE // 16), (16, 16)](board, following)
        board, following = following, board
    print(f"turn {turn}: {board.sum()} alive")
