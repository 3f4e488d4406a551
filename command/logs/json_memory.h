/* A log's records are many small values, freed at once. malloc would take half a merge's time. */
#ifndef GUARD_JSON_MEMORY_H
#define GUARD_JSON_MEMORY_H

/* From here on, each thread keeps the small blocks that Jansson frees, for its next values. */
void json_memory_recycle(void);

/* Frees those of this thread. */
void json_memory_release(void);

#endif
