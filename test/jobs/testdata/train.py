"""One rank of a data-parallel training job that a test can make hang.

The test writes "RANK FAULT" to the file "fault" in the working directory, where RANK may be "all".
Each rank then writes its pid to "reached.RANK". SIGUSR1 ends the fault.
"""
import os
import signal
import threading
import time
from pathlib import Path

import torch
import torch.distributed as dist


class Resume(Exception):
    pass


def resume(*_):
    raise Resume


def write_pid(name):
    Path(f"new.{rank}").write_text(str(os.getpid()))
    os.rename(f"new.{rank}", f"{name}.{rank}")


def next_fault():
    fault = [None]
    if rank == 0 and Path("fault").exists():
        fault[0] = Path("fault").read_text().split()
        os.remove("fault")
    dist.broadcast_object_list(fault)
    return fault[0]


def hang(fault):
    if fault == "sleeping":
        time.sleep(3600)  # sleeping
    elif fault == "deadlocked":
        lock = threading.Lock()
        lock.acquire()
        lock.acquire()  # deadlocked
    elif fault == "spinning":
        while True: sum(range(1000))  # spinning
    elif fault == "stopped":
        os.kill(os.getpid(), signal.SIGSTOP)  # stopped
        time.sleep(3600)
    elif fault == "killed":
        os.kill(os.getpid(), signal.SIGKILL)


def train():
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
    loader = torch.utils.data.DataLoader(range(10**9), num_workers=1, multiprocessing_context="fork")
    for step, _ in enumerate(loader):
        fault = next_fault()
        loss = model(torch.ones(8)).sum()
        if step == 3:
            write_pid("started")
        if fault:
            try:
                write_pid("reached")
                if fault[0] in (str(rank), "all"):
                    hang(fault[1])
            except Resume:
                pass
        try:
            loss.backward()
        except RuntimeError:
            # Gloo fails when a peer dies. NCCL goes on waiting, which this imitates.
            threading.Event().wait()
        if rank == 0:
            print("step", step, flush=True)
        time.sleep(0.1)


rank = int(os.environ.get("RANK") or os.environ["SLURM_PROCID"])
gpu = open("/dev/nvidia" + os.environ["CUDA_VISIBLE_DEVICES"].split(",")[rank])
signal.signal(signal.SIGUSR1, resume)
if "RANK" in os.environ:
    dist.init_process_group("gloo")
else:
    dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=int(os.environ["SLURM_NTASKS"]))
train()
