"""A healthy job on one GPU that prints a step and then nothing more. Its argument says what it does next."""
import os
import sys
import time
from pathlib import Path

gpu = open("/dev/nvidia" + os.environ["CUDA_VISIBLE_DEVICES"])
print("step 1", flush=True)
Path("started.0").write_text(str(os.getpid()))
while True:
    if sys.argv[1] == "checkpoint":
        Path("checkpoint").write_bytes(bytes(1 << 20))
    elif sys.argv[1] == "compute":
        sum(range(10**6))
    time.sleep(0.05)
