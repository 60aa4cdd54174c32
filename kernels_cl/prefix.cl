// Prefix sums within a work-group, whose size WG is a multiple of 16, and arrays that end anywhere.
#define PADDED(i) ((i) + (i) / 16)  // items that each walk along their own elements then use different banks
#define SCRATCH (PADDED(WG) + WG / 16)

// `sum_before` gives the sum of `value` over the items before this one, and in `total` over all.
// Call a barrier before using it again.
#ifdef GPU_HARNESS_SUB_GROUPS
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
// The driver chooses the sub-groups' size and their work-items, so those are numbered by their sub-groups.
#define ITEM (get_sub_group_id() * get_max_sub_group_size() + get_sub_group_local_id())

uint sum_before(uint value, uint *total, __local uint *scratch)
{
    const uint own = get_sub_group_id(), lane = get_sub_group_local_id(), lanes = get_sub_group_size();
    const uint so_far = sub_group_scan_inclusive_add(value);
    if (lane == lanes - 1) scratch[own] = so_far;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint before = 0, sum = 0;
    for (uint other = lane; other < get_num_sub_groups(); other += lanes) {
        before += other < own ? scratch[other] : 0;
        sum += scratch[other];
    }
    *total = sub_group_reduce_add(sum);
    return sub_group_reduce_add(before) + so_far - value;
}
#else
#define ITEM get_local_id(0)

uint sum_before(uint value, uint *total, __local uint *scratch)
{
    const uint id = ITEM;
    __local uint *row_sums = scratch + PADDED(WG);
    scratch[PADDED(id)] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < WG / 16) {
        uint sum = 0;
        #pragma unroll
        for (uint j = 0; j < 16; j++) {
            const uint next = scratch[id * 17 + j];
            scratch[id * 17 + j] = sum;
            sum += next;
        }
        row_sums[id] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint before = scratch[PADDED(id)], sum = 0;
    #pragma unroll
    for (uint row = 0; row < WG / 16; row++) {
        before += row < id / 16 ? row_sums[row] : 0;
        sum += row_sums[row];
    }
    *total = sum;
    return before;
}
#endif

// Elements i to i + 3, with `beyond` for those from n on. i is a multiple of 4.
uint4 load_four(__global const uint *p, uint i, uint n, uint beyond)
{
    if (i + 3 < n) return *(__global const uint4 *)(p + i);
    const uint4 four = {i < n ? p[i] : beyond, i + 1 < n ? p[i + 1] : beyond, i + 2 < n ? p[i + 2] : beyond, beyond};
    return four;
}

void store_four(__global uint *p, uint i, uint n, uint4 four)
{
    if (i + 3 < n) *(__global uint4 *)(p + i) = four;
    else {
        if (i < n) p[i] = four.x;
        if (i + 1 < n) p[i + 1] = four.y;
        if (i + 2 < n) p[i + 2] = four.z;
    }
}
