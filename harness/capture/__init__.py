"""`capture`: a program's own OpenCL kernels as declarations, by way of Intel's OpenCL Intercept Layer."""
