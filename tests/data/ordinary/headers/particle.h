#pragma once
/* Both kernels' files include this twice, and nothing in a comment is included:
#include "particle.h"
*/
typedef struct {
    char alive;
    float position[2];
    int hits;
} Particle;

typedef struct {
    float step;
    short wall;
} Rules;
