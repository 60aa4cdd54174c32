// Counts the 256 values of n bytes. A work-group takes `span` bytes, a multiple of 16, and counts them in COPIES
// interleaved histograms in local memory, so that neighbours seldom wait for each other.
__kernel void clear_counts(__global uint *restrict counts)
{
    counts[get_global_id(0)] = 0;
}

void count_word(__local uint *own, uint word)
{
    #pragma unroll
    for (uint shift = 0; shift < 32; shift += 8) atomic_inc(own + (word >> shift & 255) * COPIES);
}

__kernel void histogram(__global const uchar *restrict in, __global uint *restrict counts, uint n, uint span)
{
    __local uint bins[256 * COPIES];
    const uint id = get_local_id(0), first = get_group_id(0) * span, length = min(span, n - first);
    __local uint *own = bins + id % COPIES;
    for (uint i = id; i < 256 * COPIES; i += WG) bins[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    #pragma unroll 2
    for (uint i = id; i < length / 16; i += WG) {
        const uint4 words = ((__global const uint4 *)(in + first))[i];
        count_word(own, words.x), count_word(own, words.y), count_word(own, words.z), count_word(own, words.w);
    }
    if (id < length % 16) atomic_inc(own + in[first + length - 1 - id] * COPIES);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint bin = id; bin < 256; bin += WG) {
        uint sum = 0;
        for (uint copy = 0; copy < COPIES; copy++) sum += bins[bin * COPIES + (copy + id) % COPIES];
        atomic_add(counts + bin, sum);
    }
}
