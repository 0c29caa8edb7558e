#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

/* On the root folder: asks the daemon to stop, and gives its process id. */
#define CONTROL_STOP _IOR('S', 0x70, int32_t)
