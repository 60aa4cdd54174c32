// Plain CUDA loops for atomics, 64-bit integers and strided reads. They share no code with the package.
// Each line of the output has a benchmark, a variant and billions of operations or bytes a second, between tabs.
#include <cstdio>
#include <cstdlib>

typedef unsigned long long u64;

#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

// The compiler would merge a warp's atomics if it knew that they had one address, so `counters` is an argument.
__global__ void add_in_global(unsigned *sums, unsigned counters, int times)
{
    unsigned *mine = sums + THREAD % counters;
    for (int time = 0; time < times; time++) atomicAdd(mine, THREAD ^ time);
}

__global__ void add_in_shared(unsigned *sums, unsigned counters, int times)
{
    __shared__ unsigned ours[256];
    ours[threadIdx.x] = 0;
    __syncthreads();
    unsigned *mine = ours + threadIdx.x % counters;
    for (int time = 0; time < times; time++) atomicAdd(mine, THREAD ^ time);
    __syncthreads();
    sums[THREAD] = ours[threadIdx.x];
}

__global__ void multiply_longs(u64 *out, u64 factor, u64 term, int times)
{
    u64 a = THREAD, b = ~a, c = a << 32, d = ~c;
    for (int time = 0; time < times; time++) {
        a = a * factor + term, b = b * factor + term;
        c = c * factor + term, d = d * factor + term;
    }
    out[THREAD] = a ^ b ^ c ^ d;
}

// Each block reads one stretch of the array, and writes one word for every 16 that it reads.
__global__ void read_apart(const unsigned *in, unsigned *out, size_t stride)
{
    unsigned mixed = 0;
    for (int k = 0; k < 16; k++) mixed ^= in[((blockIdx.x * 16ull + k) * blockDim.x + threadIdx.x) * stride];
    out[THREAD] = mixed;
}

__global__ void scramble(unsigned *words) { words[THREAD] = THREAD * 2654435761u; }

// Prints the rate of ten launches back to back, after one that warms up.
template <class Launch> void report(const char *benchmark, const char *variant, double work, Launch launch)
{
    cudaEvent_t start, end;
    cudaEventCreate(&start), cudaEventCreate(&end);
    launch();
    cudaEventRecord(start);
    for (int k = 0; k < 10; k++) launch();
    cudaEventRecord(end);
    if (cudaError_t error = cudaEventSynchronize(end)) fprintf(stderr, "%s\n", cudaGetErrorString(error)), exit(1);
    float milliseconds;
    cudaEventElapsedTime(&milliseconds, start, end);
    printf("%s\t%s\t%g\n", benchmark, variant, 10 * work / milliseconds / 1e6);
}

int main()
{
    const size_t words = 1 << 28;
    unsigned *in, *out;
    cudaMalloc(&in, 4 * words + 4096), cudaMalloc(&out, words);
    scramble<<<words / 256, 256>>>(in);

    const double few = 256 * 256, many = 16384 * 256; // threads
    report("atomics", "global, one address", few * 50, [&] { add_in_global<<<256, 256>>>(out, 1, 50); });
    report("atomics", "global, many addresses", many * 200, [&] { add_in_global<<<16384, 256>>>(out, 65536, 200); });
    report("atomics", "local, one address", many * 200, [&] { add_in_shared<<<16384, 256>>>(out, 1, 200); });
    report("atomics", "local, many addresses", many * 2000, [&] { add_in_shared<<<16384, 256>>>(out, 256, 2000); });
    report("int64", "", many * 8 * 1000, [&] {
        multiply_longs<<<16384, 256>>>((u64 *)out, 6364136223846793005ull, 1442695040888963407ull, 1000);
    });

    char variant[32];
    for (int stride = 1; stride <= 64; stride *= 2) {
        const size_t threads = words / stride / 16;
        snprintf(variant, sizeof variant, "%d B apart", 4 * stride);
        report("strides", variant, 68. * threads, [&] { read_apart<<<threads / 256, 256>>>(in, out, stride); });
    }
    for (int offset = 1; offset <= 32; offset *= 2) {
        snprintf(variant, sizeof variant, "by %d B", 4 * offset);
        report("misaligned", variant, 68. * words / 16, [&] { read_apart<<<words / 4096, 256>>>(in + offset, out, 1); });
    }
}
