// The kernels that `latency` launches. With NVIDIA defined they read the GPU's nanosecond clock.
ulong now(void)
{
    ulong ns = 0;
#ifdef NVIDIA
    __asm__ volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
#endif
    return ns;
}

// Counts its launches in log[0], and keeps the time of the first instruction of the first `room` of them.
__kernel void stamp(__global ulong *log, uint room)
{
    const ulong time = now(), launch = ++log[0];
    if (launch <= room) log[launch] = time;
}

#ifdef NVIDIA
// Answers each new number that the host puts in box[0] with the time in box[8], for `ns` nanoseconds
// or until the number is 0. `address` is that of page-locked host memory.
__kernel void answer(ulong address, ulong ns)
{
    volatile __global ulong *box = (volatile __global ulong *)address;
    const ulong end = now() + ns;
    for (ulong seen = 0, asked = 1; asked != 0 && now() < end; seen = asked) {
        asked = box[0];
        if (asked != seen) box[8] = now();
    }
}
#endif
