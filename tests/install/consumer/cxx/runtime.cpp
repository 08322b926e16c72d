// A runtime that uses the thread layer and no collector.
#include <stillpoint/threads.hpp>

int main() {
  const stillpoint::Thread* thread = stillpoint::Thread::attach();
  const stillpoint::StoppedWorld world;
  return thread != nullptr && world ? 0 : 1;
}
