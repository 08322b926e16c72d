#include <stillpoint/workers.h>
#include <stillpoint/memory.hpp>
#include <stillpoint/workers.hpp>

#include "base/c_bridge.hpp"

using namespace stillpoint;

unsigned sp_usable_cpu_count() { return usable_cpu_count(); }

sp_team* sp_team_create(size_t stack_bytes) {
  void* pages = map_pages(sizeof(WorkerTeam));
  if (pages == nullptr) return nullptr;
  TeamOptions options;
  if (stack_bytes != 0) options.stack_bytes = stack_bytes;
  return reinterpret_cast<sp_team*>(new (pages) WorkerTeam(options));
}

void sp_team_destroy(sp_team* team) {
  if (team == nullptr) return;
  sp_team_join(team);
  unmap_pages(team, sizeof(WorkerTeam));
}

unsigned sp_team_start(sp_team* team, unsigned count, const char* name) {
  return unwrap<WorkerTeam>(team).start(count, name);
}

void sp_team_run(sp_team* team, unsigned helpers, sp_task task, void* data) {
  unwrap<WorkerTeam>(team).run(helpers, [=](unsigned index) { task(data, index); });
}

unsigned sp_team_run_on_all(sp_team* team, unsigned helpers, sp_task task, void* data) {
  return unwrap<WorkerTeam>(team).run_on_all(helpers, [=](unsigned index) { task(data, index); });
}

unsigned sp_team_post(sp_team* team, unsigned helpers, sp_task task, void* data) {
  return unwrap<WorkerTeam>(team).post(helpers, task, data);
}

void sp_team_wait(sp_team* team) { unwrap<WorkerTeam>(team).wait(); }
void sp_team_join(sp_team* team) { unwrap<WorkerTeam>(team).join(); }

unsigned sp_team_shut_down(sp_team* team, uint64_t patience_ns) {
  return unwrap<WorkerTeam>(team).shut_down(to_duration(patience_ns));
}

void sp_duty_init(sp_duty* duty, void (*run)()) { construct_in<Duty>(duty, run); }

bool sp_duty_schedule(sp_duty* duty, uint64_t delay_ns) {
  return unwrap<Duty>(duty).schedule(to_duration(delay_ns));
}

void sp_duty_cancel(sp_duty* duty) { unwrap<Duty>(duty).cancel(); }
void sp_join_monitor() { join_monitor(); }
