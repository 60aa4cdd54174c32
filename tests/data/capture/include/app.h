#pragma once
#if DIVISOR > 1
typedef float real;
#else
typedef double real;
#endif

typedef struct {
    char kind;
    float3 place;
} Body;
