/* The state machine of src/threads/record.hpp, with its wake-ups.
 *
 * One requester stops the world, suspends and resumes; THREADS threads run, poll, enter critical
 * and blocking regions and take signals between any two steps. Spin checks that a thread which
 * counts as still never touches the heap, that none is held inside a critical region, that a stop
 * sees every thread that is awake, and that no wake-up is lost (which would be a deadlock).
 *
 * -DBREAK=N plants fault N, to show that the checks can fail. */

#define THREADS 2
#ifndef ROUNDS
#define ROUNDS 2
#endif
#ifndef BREAK
#define BREAK 0
#endif

mtype = { Running, Requested, Parked, Released, Frozen, Blocking, Dormant };
mtype state[THREADS] = Running;
bool awake[THREADS] = true;
bool signalled[THREADS], critical[THREADS], suspended[THREADS];
bool still[THREADS];    /* What the requester believes. */
bool sleeping[THREADS]; /* In the kernel, until somebody wakes it. */
bool locked, somebody_sleeps, bell_rang[THREADS], finished;
byte outstanding;

inline park() {
  if
  :: atomic { state[me] == Requested -> state[me] = Parked };
     outstanding--;
     do
     :: atomic { state[me] == Released -> state[me] = Running }; break
     :: state[me] != Released ->
        atomic { somebody_sleeps = true; bell_rang[me] = false };
        if
        :: state[me] == Released && BREAK != 1
        :: else ->
           if
           :: suspended[me] -> !suspended[me]
           :: else -> atomic { sleeping[me] = !bell_rang[me] }; !sleeping[me]
           fi
        fi
     od
  :: state[me] != Requested
  fi
}

/* A point at which the handler may run. A frozen thread takes no step at all. */
inline interruptible() {
  if
  :: atomic { signalled[me] -> signalled[me] = false };
     if
     :: !critical[me] || BREAK == 2 -> park()
     :: else
     fi
  :: true
  fi
}

proctype Thread(byte me) provided (state[me] != Frozen) {
  do
  :: finished -> break
  :: interruptible(); assert(!still[me])
  :: critical[me] = true; interruptible(); critical[me] = false; park()
  :: do
     :: atomic { state[me] == Running -> state[me] = Blocking }; break
     :: state[me] == Requested -> park()
     od;
     do
     :: atomic { state[me] == Blocking -> state[me] = Running }; break
     :: atomic { state[me] == Dormant && (!locked || BREAK == 3) && !suspended[me] ->
                 state[me] = Running; awake[me] = true }; break
     od
  od;
  /* Detaching waits for the lock in a blocking region. */
  do
  :: atomic { state[me] == Running -> state[me] = Dormant; awake[me] = false }; break
  :: state[me] == Requested -> park()
  od
}

inline ask(t) {
  if
  :: atomic { state[t] == Blocking -> state[t] = Dormant; awake[t] = false }
  :: atomic { state[t] == Released -> state[t] = Parked }
  :: atomic { state[t] == Running -> outstanding++; state[t] = Requested }; signalled[t] = true
  :: state[t] == Dormant || state[t] == Parked || state[t] == Frozen
  fi
}

inline withdraw(t) {
  atomic {
    if
    :: state[t] == Requested -> state[t] = Running; outstanding--; stopped = false
    :: else
    fi
  }
}

inline await() {
  stopped = true;
  do
  :: outstanding == 0 -> break
  :: atomic { state[0] == Requested && !critical[0] -> state[0] = Frozen; outstanding-- }
  :: outstanding > 0 -> withdraw(0); withdraw(1); break /* Patience runs out. */
  od
}

inline use(t) {
  atomic {
    assert(!critical[t] && (state[t] == Parked || state[t] == Frozen || state[t] == Dormant));
    still[t] = true
  }
}

inline let_go(t) {
  atomic {
    if
    :: suspended[t]
    :: else -> still[t] = false;
       if
       :: state[t] == Parked -> state[t] = Released
       :: state[t] == Frozen -> state[t] = Running
       :: else
       fi
    fi
  }
}

inline ring() {
  atomic { wake = somebody_sleeps; somebody_sleeps = false; bell_rang[0] = true; bell_rang[1] = true };
  atomic {
    if
    :: wake -> sleeping[0] = false; sleeping[1] = false; wake = false
    :: else
    fi
  }
}

inline resume() {
  locked = true; suspended[0] = false; let_go(0); ring(); locked = false
}

init {
  byte round;
  bool stopped, wake;
  atomic { run Thread(0); run Thread(1) };
  for (round : 1 .. ROUNDS) {
    if
    :: locked = true; /* Stop the world. */
       if :: awake[0] -> ask(0) :: else fi;
       if :: awake[1] -> ask(1) :: else fi;
       await();
       if :: stopped -> use(0); use(1) :: else fi;
       let_go(0); let_go(1); ring();
       locked = false
    :: locked = true; /* Suspend one. A handshake is the same without the count. */
       ask(0);
       await();
       if :: stopped -> use(0); suspended[0] = true :: else fi;
       let_go(0); ring();
       locked = false
    :: suspended[0] -> resume()
    fi
  };
  if :: suspended[0] -> resume() :: else fi;
  finished = true
}
