/* What a later release of CANN might add to libprofapi.so. */
__attribute__((visibility("default"))) int MsprofOfALaterRelease(void);

int MsprofOfALaterRelease(void)
{
    return 42;
}
