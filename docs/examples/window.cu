// The sum of three elements that are `stride` apart, wrapping round at the end.
extern "C" __global__ void add3(const int *from, int *to, int n, int stride)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) to[i] = from[i] + from[(i + stride) % n] + from[(i + 2 * stride) % n];
}
