// Adds a hash of each 16 bytes and their place to one of 256 sums. Changing any one word changes a sum.
__kernel void fingerprint(__global const uint4 *data, volatile __global uint *sums, ulong n, uint each)
{
    const uint items = (uint)get_local_size(0);
    ulong i = (ulong)get_group_id(0) * items * each + get_local_id(0);
    uint4 sum = 0;
    for (uint k = 0; k < each && i < n; k++, i += items) {
        uint4 x = (data[i] + ~(uint)i * (uint4)(0x9E3779B1u, 0x85EBCA77u, 0xC2B2AE3Du, 0x27D4EB2Fu)) * 0x2C1B3C6Du;
        x = (x ^ (x >> 15)) * 0x297A2D39u;
        sum += x ^ (x >> 15);
    }
    atomic_add(sums + get_global_id(0) % 256, sum.x + sum.y + sum.z + sum.w);
}
