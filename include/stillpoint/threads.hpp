// The whole thread layer. docs/threads.md is its manual.
#pragma once

#include <stillpoint/context.hpp>
#include <stillpoint/event_log.hpp>
#include <stillpoint/fiber.hpp>
#include <stillpoint/stop.hpp>
#include <stillpoint/thread.hpp>
