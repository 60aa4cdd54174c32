// The kernels that `latency` launches. With NVIDIA defined they read the GPU's nanosecond clock.
typedef unsigned int uint;
typedef unsigned long long u64;

__device__ u64 now(void)
{
    u64 ns = 0;
#ifdef NVIDIA
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
#endif
    return ns;
}

// Counts its launches in log[0], and keeps the time of the first instruction of the first `room` of them.
extern "C" __global__ void stamp(u64 *log, uint room)
{
    const u64 time = now(), launch = ++log[0];
    if (launch <= room) log[launch] = time;
}

#ifdef NVIDIA
// Answers each new number that the host puts in box[0] with the time in box[8], for `ns` nanoseconds
// or until the number is 0. `address` is that of page-locked host memory.
extern "C" __global__ void answer(u64 address, u64 ns)
{
    volatile u64 *box = (volatile u64 *)address;
    const u64 end = now() + ns;
    for (u64 seen = 0, asked = 1; asked != 0 && now() < end; seen = asked) {
        asked = box[0];
        if (asked != seen) box[8] = now();
    }
}
#endif
