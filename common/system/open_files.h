/* Whether the job is in the middle of writing a file, whichever library it writes with. */
#ifndef GUARD_OPEN_FILES_H
#define GUARD_OPEN_FILES_H

#include "common/base/support.h"

/* Such a file is open for writing and was changed a moment ago. Logs that append do not count. */
bool job_is_writing_file(void);

/* The same for one that is still empty: what it held is lost, and nothing has replaced that. */
bool job_has_emptied_file(void);

#endif
