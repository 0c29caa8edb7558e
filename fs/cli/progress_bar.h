/* Shows a run's status lines as one line on the terminal of standard error. */
#pragma once

void progress_bar_draw(const char *status);
void progress_bar_erase(void);
