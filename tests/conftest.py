import os

# Tests run in parallel already, and BLAS threads that wait for a busy core are very slow.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
