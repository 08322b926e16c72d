# Lets Stillpoint stop threads without stopping the debugger:
#
#     gdb -x stillpoint.gdb PROGRAM
#
# Add a line like these if the program chooses another stop signal.
handle SIGPWR nostop noprint pass
handle SIG33 nostop noprint pass
