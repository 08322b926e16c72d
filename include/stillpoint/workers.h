/* Workers and the monitor for C and other languages. Each function does what its C++ counterpart
 * in workers.hpp says. */
#ifndef STILLPOINT_WORKERS_H
#define STILLPOINT_WORKERS_H

#include <stillpoint/export.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

STILLPOINT_API unsigned sp_usable_cpu_count(void);

typedef struct sp_team sp_team;
typedef void (*sp_task)(void* data, unsigned index);

/* Zero bytes means the default. Null if memory ran out. */
STILLPOINT_API sp_team* sp_team_create(size_t stack_bytes);
/* Joins the workers first. A team that has abandoned a worker must never be destroyed. */
STILLPOINT_API void sp_team_destroy(sp_team* team);

STILLPOINT_API unsigned sp_team_start(sp_team* team, unsigned count, const char* name);
STILLPOINT_API void sp_team_run(sp_team* team, unsigned helpers, sp_task task, void* data);
STILLPOINT_API unsigned sp_team_run_on_all(sp_team* team, unsigned helpers, sp_task task,
                                           void* data);
STILLPOINT_API unsigned sp_team_post(sp_team* team, unsigned helpers, sp_task task, void* data);
STILLPOINT_API void sp_team_wait(sp_team* team);
STILLPOINT_API void sp_team_join(sp_team* team);
STILLPOINT_API unsigned sp_team_shut_down(sp_team* team, uint64_t patience_ns);

/* The structure is the caller's, and must not move while it is pending. */
typedef struct sp_duty {
  uint64_t opaque[4] STILLPOINT_ALIGN_8;
} sp_duty;

STILLPOINT_API void sp_duty_init(sp_duty* duty, void (*run)(void));
STILLPOINT_API bool sp_duty_schedule(sp_duty* duty, uint64_t delay_ns);
STILLPOINT_API void sp_duty_cancel(sp_duty* duty);
STILLPOINT_API void sp_join_monitor(void);

#ifdef __cplusplus
}
#endif

#endif
