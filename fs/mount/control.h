/* What one spoolfs process may say to the daemon of a mount that has the same owner. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

/* On the root folder: asks the daemon to stop, and gives its process id. */
#define CONTROL_STOP _IOR('S', 0x70, int32_t)

/* On the root folder: says that this thread has failed to read from another mount. */
#define CONTROL_READER_FAILED _IOW('S', 0x71, int32_t)
