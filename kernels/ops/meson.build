# Adds to kernel_sources, cuda_sources and kernel_needs.
