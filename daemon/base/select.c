#include "daemon/base/select.h"

/* Pivots lie at scattered places, since signals are often sorted or periodic. */
double rc_select_rank(double *values, int64_t count, int64_t rank) {
    uint64_t scatter = 0;
    for (int64_t first = 0, last = count - 1; first < last;) {
        scatter += 0x9e3779b97f4a7c15;
        double pivot = values[first + (int64_t)((scatter >> 8) % (uint64_t)(last - first + 1))];
        int64_t up = first, down = last;
        while (up <= down) {
            while (values[up] < pivot)
                up++;
            while (values[down] > pivot)
                down--;
            if (up <= down) {
                double swapped = values[up];
                values[up++] = values[down];
                values[down--] = swapped;
            }
        }
        first = rank > down ? up : first;
        last = rank < up ? down : last;
    }
    return values[rank];
}

double rc_median(double *values, int64_t count) {
    double upper = rc_select_rank(values, count, count / 2), lower = count % 2 ? upper : values[0];
    for (int64_t i = 1; i < count / 2; i++)
        lower = values[i] > lower ? values[i] : lower;
    return (lower + upper) / 2;
}
