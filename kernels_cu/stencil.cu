// One step of diffusion on a cube of side n: a quarter of each point, and an eighth of its six neighbours.
// `in` has one more plane below and one above. At the other faces a point stands in for its missing neighbour.
// A thread takes a column of DEPTH points, and leaves the neighbours in their planes to the caches.
typedef unsigned int uint;

extern "C" __global__ void stencil(const float *__restrict__ in, float *__restrict__ out, int n)
{
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    const int z = blockIdx.z * DEPTH;
    if (x >= n || y >= n) return;
    const int plane = n * n, depth = min(DEPTH, n - z);
    const int west = x > 0 ? -1 : 0, east = x + 1 < n ? 1 : 0, north = y > 0 ? -n : 0, south = y + 1 < n ? n : 0;
    const size_t first = (size_t)z * plane + (y * n + x);
    in += first, out += first;

    float column[DEPTH + 2];
    #pragma unroll
    for (int k = 0; k < DEPTH + 2; k++) column[k] = in[min(k, depth + 1) * plane];
    #pragma unroll
    for (int k = 0; k < DEPTH; k++) {
        const float *p = in + min(k + 1, depth) * plane;
        const float around = p[west] + p[east] + p[north] + p[south] + column[k] + column[k + 2];
        column[k] = 0.25f * column[k + 1] + 0.125f * around;
    }
    #pragma unroll
    for (int k = 0; k < DEPTH; k++)
        if (k < depth) out[k * plane] = column[k];
}
