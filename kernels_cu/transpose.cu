// Transposes a matrix of n x n. A block turns one tile in shared memory, so that it reads and writes along rows.
typedef unsigned int uint;
#define EACH (TILE * TILE / WG)
#define STRIDE (WG / TILE)  // between a thread's rows

extern "C" __global__ void transpose(const float *__restrict__ in, float *__restrict__ out, uint n)
{
    __shared__ float tile[TILE][TILE + 1];  // padded, so that a column lies in different banks
    const uint x = threadIdx.x % TILE, y = threadIdx.x / TILE;
    const uint top = blockIdx.x * TILE, left = blockIdx.y * TILE;

    float own[EACH];
    #pragma unroll
    for (uint k = 0; k < EACH; k++) {
        const uint row = top + y + k * STRIDE;
        own[k] = row < n && left + x < n ? in[(size_t)row * n + left + x] : 0;
    }
    #pragma unroll
    for (uint k = 0; k < EACH; k++) tile[y + k * STRIDE][x] = own[k];
    __syncthreads();
    #pragma unroll
    for (uint k = 0; k < EACH; k++) {
        const uint row = left + y + k * STRIDE;
        if (row < n && top + x < n) out[(size_t)row * n + top + x] = tile[x][y + k * STRIDE];
    }
}
