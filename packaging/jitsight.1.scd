jitsight(1)

# NAME

jitsight - a sampling profiler for programs that generate code while they run

# SYNOPSIS

*jitsight* _COMMAND_ [_OPTIONS_]

*jitsight* *--help* | *--version*

# DESCRIPTION

jitsight shows where the time goes in Java, Node.js, Python, Ruby, .NET and other JITs, from a flame graph of
managed, native and kernel frames down to single instructions. A recording is one file, which holds all that it takes
to read it on another machine.

*--version* also names the optional parts that this build lacks.

# COMMANDS

@COMMANDS@

# EXAMPLES

Write a flame graph of a running process:

	jitsight record -o profile.html -d 30 -p 1234

Record a command, list its hot functions, and see the instructions of the hottest:

	```
	jitsight record -- java -jar app.jar
	jitsight report
	jitsight annotate
	```

Ask why a running process is slow:

	```
	jitsight record -e all -d 30 -p 1234
	jitsight explain
	```

# EXIT STATUS

0 for success, 1 for a failure, 2 for a wrong call. *record* passes on the status of a command that it launched,
or 0 if that died of a SIGINT, SIGTERM or SIGHUP that came through jitsight.

# ENVIRONMENT

*JITSIGHT_PAGER*, *PAGER*
	The pager for long output on a terminal. The default is *less*(1).

*JITSIGHT_PUSH_AUTH*
	Credentials for *record --push*: a token, USER:PASSWORD, or headers, one to a line.

*NO_COLOR*
	Turns colour off, unless *--color always* is given.

# FILES

_jitsight.rec_
	The recording that commands write and read by default. It holds the target's code and paths, so only its
	owner may read it.

# SEE ALSO

*perf*(1), and the manual in _share/doc/jitsight_ under the prefix of the installation.
