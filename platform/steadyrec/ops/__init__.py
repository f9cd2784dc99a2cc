"""The hot paths, each written once, for the CPU and CUDA."""
