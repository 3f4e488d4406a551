/*
 * What the functions of log_file.h do to the file itself. Any of these may hang with its server.
 * They neither print nor allocate, since their thread may have no stderr.
 */
#ifndef GUARD_LOG_STORE_H
#define GUARD_LOG_STORE_H

#include "report/log/log_file.h"

/* Gives the calling thread descriptors of its own, which the job cannot close or come to own. */
void store_leave_jobs_descriptors(void);

void store_create(const char *host);
bool store_append(const char *bytes, size_t size, enum log_class class);
void store_fill_slot(const char bytes[LOG_SLOT_SIZE]);
void store_flush(void);
void store_append_line(const char *line);
bool store_shed_old_records(void);
void store_sync(void);

/* These never hang, and any thread may call them. */
const char *store_path(void);
void store_count_as_dropped(const char *bytes, size_t size);
struct log_cost store_cost(void);

/* The oldest complaint that has not been taken, or NULL. For one caller at a time. */
const char *store_take_complaint(void);

#endif
