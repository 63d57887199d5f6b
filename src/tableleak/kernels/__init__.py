"""Fast kernels: arrays in, arrays out. None holds a full distance matrix."""
