// Adds a hash of each 16 bytes and their place to one of 256 sums. Changing any one word changes a sum.
typedef unsigned int uint;
typedef unsigned long long u64;

__device__ uint mix(uint x)
{
    x *= 0x2C1B3C6Du;
    x = (x ^ (x >> 15)) * 0x297A2D39u;
    return x ^ (x >> 15);
}

extern "C" __global__ void fingerprint(const uint4 *data, uint *sums, u64 n, uint each)
{
    u64 i = (u64)blockIdx.x * blockDim.x * each + threadIdx.x;
    uint sum = 0;
    for (uint k = 0; k < each && i < n; k++, i += blockDim.x) {
        const uint4 x = data[i];
        sum += mix(x.x + ~(uint)i * 0x9E3779B1u) + mix(x.y + ~(uint)i * 0x85EBCA77u);
        sum += mix(x.z + ~(uint)i * 0xC2B2AE3Du) + mix(x.w + ~(uint)i * 0x27D4EB2Fu);
    }
    atomicAdd(sums + (blockIdx.x * blockDim.x + threadIdx.x) % 256, sum);
}
