// How libgc's rarer features take part in a collection. All of these need the heap lock.
#pragma once

#include "collect/tracer.hpp"

namespace stillpoint::libgc {

// toggle_references.cpp, in the order of a stop.
void ask_about_toggle_references();
void mark_toggle_references(gc::Tracer& tracer);
void forget_dead_toggle_references(const gc::Space& space);

// disclaim.cpp: twice as the marking ends, and once the world runs again.
void mark_referents_of_disclaimed(gc::Tracer& tracer, gc::Scope scope);
void select_disclaimed_objects(gc::Tracer& tracer, gc::Scope scope);
void show_disclaimed_objects();

// dumps.cpp: what the environment asked to see at each collection.
void dump_if_asked();

}  // namespace stillpoint::libgc
