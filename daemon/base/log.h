/* The daemon's log: one line an event, on stderr. */
#ifndef RC_BASE_LOG_H
#define RC_BASE_LOG_H

/* Control characters are escaped, so a name from a user's file cannot forge or hide a line. */
void rc_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For a command that speaks for itself. Call it before starting any thread. */
void rc_log_mute(void);

/* On a monotonic clock. */
double rc_seconds(void);

#endif
