// Package jobs tests the built executables on real Slurm and PyTorch, with simulated GPUs. Run it with make test-jobs.
package jobs
