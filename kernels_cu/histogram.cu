// Counts the 256 values of n bytes. A block takes `span` bytes, a multiple of 16, and counts them in COPIES
// interleaved histograms in shared memory, so that neighbours seldom wait for each other.
typedef unsigned int uint;

extern "C" __global__ void clear_counts(uint *__restrict__ counts)
{
    counts[blockIdx.x * blockDim.x + threadIdx.x] = 0;
}

__device__ void count_word(uint *own, uint word)
{
    #pragma unroll
    for (uint shift = 0; shift < 32; shift += 8) atomicAdd(own + (word >> shift & 255) * COPIES, 1);
}

extern "C" __global__ void histogram(const unsigned char *__restrict__ in, uint *__restrict__ counts, uint n, uint span)
{
    __shared__ uint bins[256 * COPIES];
    const uint id = threadIdx.x, first = blockIdx.x * span, length = min(span, n - first);
    uint *own = bins + id % COPIES;
    for (uint i = id; i < 256 * COPIES; i += WG) bins[i] = 0;
    __syncthreads();

    #pragma unroll 2
    for (uint i = id; i < length / 16; i += WG) {
        const uint4 words = ((const uint4 *)(in + first))[i];
        count_word(own, words.x), count_word(own, words.y), count_word(own, words.z), count_word(own, words.w);
    }
    if (id < length % 16) atomicAdd(own + in[first + length - 1 - id] * COPIES, 1);
    __syncthreads();

    for (uint bin = id; bin < 256; bin += WG) {
        uint sum = 0;
        for (uint copy = 0; copy < COPIES; copy++) sum += bins[bin * COPIES + (copy + id) % COPIES];
        atomicAdd(counts + bin, sum);
    }
}
