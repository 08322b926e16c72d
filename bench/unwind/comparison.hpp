// Times Stillpoint and a peer by turns, and prints a row of a table.
#pragma once

#include <functional>
#include <string>

namespace stillpoint::bench {

// Returns nanoseconds.
using Measurement = std::function<double()>;

double time_once(const std::function<void()>& work);

// Takes the measurement in a child process, which has the caches that this one has now.
Measurement in_child(Measurement measurement);

void print_heading();
void compare(const std::string& what, const std::string& peer_name, int rounds,
             const Measurement& peer, const Measurement& ours);

// Exits with a message if a contestant gave a wrong answer.
void require(bool condition, const char* what);

void* load_function(const std::string& library, const char* name);

void compare_walks();
void compare_registration(const std::string& newer_libgcc);
void compare_throws();

}  // namespace stillpoint::bench
