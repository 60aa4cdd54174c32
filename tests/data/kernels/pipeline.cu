extern "C" __global__ void scale(const int *from, int *to, int n)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) to[i] = FACTOR * from[i];
}

extern "C" __global__ void mirror(const int *from, int *to, int n, int offset)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) to[i] = from[n - 1 - i] + offset;
}
