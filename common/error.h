/* Errors as values: a failing function describes the cause, callers add context, and the top prints it once. */
#ifndef COMMON_ERROR_H
#define COMMON_ERROR_H

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

struct error {
    char text[1024]; /* one line */
};

void error_write(struct error *error, int errno_value, const char *format, ...) PRINTF_LIKE(3);
void error_prepend(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Lets the compiler see that the macros below yield -1, and a caller ignore it. */
static inline int error_result(void)
{
    return -1;
}

/* Each yields -1, for `return error_set(error, ...)`. */
#define error_set(error, ...) (error_write(error, 0, __VA_ARGS__), error_result())
/* Appends ": " and the text of errno. */
#define error_errno(error, ...) (error_write(error, -1, __VA_ARGS__), error_result())
/* Puts "CONTEXT: " before the present text. */
#define error_wrap(error, ...) (error_prepend(error, __VA_ARGS__), error_result())
#define error_no_memory(error) error_set(error, "out of memory")

#endif
