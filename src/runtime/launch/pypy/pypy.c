/* PyPy logs its traces if PYPYLOG asks it to. */
#include "runtime/launch/launch_log.h"
#include "runtime/launch/pypy/trace_log.h"

#define SYMBOL "pypy_main_startup"

/* Beside the scratch folder: a PyPy that cannot create its log, as another user's, logs to standard error. */
#define LOG_INFIX ".pypy-"

struct pypy {
	struct runtime runtime;
	struct launch_log log;
	struct trace_log traces;
};

static void prepare_launch(struct launch_setup *setup)
{
	const char *folder = launch_scratch_dir(setup);
	if (!folder || strchr(folder, '%'))
		return;
	AUTO_FREE char *value = xasprintf(TRACE_LOG_SECTIONS ":%s" LOG_INFIX "%%d", folder);
	launch_setenv_default(setup, "PYPYLOG", value);
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	const struct launch_setup *launch = target->options->launch;
	if (!launch || !mapping_export(mapping, SYMBOL) || !launch_gave(target, "PYPYLOG"))
		return NULL;
	struct pypy *pypy = NEW(struct pypy);
	pypy->log = launch_log_begin(
		target, xasprintf("%s" LOG_INFIX "%d", launch->scratch_dir, target->process->own_pid));
	*runtime_out = &pypy->runtime;
	return NULL;
}

static void on_line(struct launch_log *log, char *line)
{
	SCOPED(code) code = trace_log_parse(&container_of(log, struct pypy, log)->traces, line);
	if (code)
		launch_log_claim(log, code);
}

static void poll_log(struct runtime *runtime, UNUSED bool last)
{
	launch_log_read(&container_of(runtime, struct pypy, runtime)->log, on_line);
}

static void detach(struct runtime *runtime)
{
	AUTO_FREE struct pypy *pypy = container_of(runtime, struct pypy, runtime);
	launch_log_deinit(&pypy->log);
	trace_log_deinit(&pypy->traces);
}

const struct runtime_ops pypy_ops = {
	.name = "PyPy",
	.release.version_prefix = "[PyPy ",
	.hint = { SYMBOL, "start it with `jitsight record -- pypy3 ...`, and without PYPYLOG" },
	.prepare_launch = prepare_launch,
	.attach = attach,
	.poll = poll_log,
	.detach = detach,
};
