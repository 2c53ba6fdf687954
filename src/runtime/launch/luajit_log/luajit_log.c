/*
 * For a LuaJIT that vm/luajit cannot read. The luajit command runs LUA_INIT first, and a script can watch
 * traces being made. Each trace goes by the function in which it starts.
 */
#include <ctype.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "runtime/launch/launch_log.h"
#include "runtime/vm/luajit/release.h"
#include "runtime/vm/luajit/source.h"

#define LOG_PREFIX "/luajit-"

enum { MAX_FUNCTIONS = 1 << 16 };

/*
 * Every Lua runs this, so it does nothing in the others, sets no global and lets no error out. It is given
 * inline and on one line: a missing file would be fatal, and the user's own chunk follows it.
 * The pid is read each time because the process may have forked.
 */
static const char watcher[] =
	"if jit then pcall(function(prefix) "
	"local util, open, format, match, pcall = "
	"require 'jit.util', io.open, string.format, string.match, pcall "
	"local line, source "
	"local function start(func, pc) "
	"local info = util.funcinfo(func, pc) "
	"line, source = info.linedefined, match(info.source, '^[@=][^\\n]*') or '=(string)' end "
	"local function stop(trace) "
	"local code, address = util.tracemc(trace) "
	"local stat = open('/proc/self/stat') local pid = stat:read('*n') stat:close() "
	"local log = open(prefix .. pid, 'a') "
	"log:write(format('%x %x %d %s\\n', address, #code, line, source)) log:close() end "
	"jit.attach(function(event, trace, func, pc) "
	"if event == 'start' then line = nil pcall(start, func, pc) "
	"elseif event == 'stop' and line then pcall(stop, trace) end "
	"end, 'trace') "
	"end, ";

struct luajit_log {
	struct runtime runtime;
	struct launch_log log;
	char *working_dir; // NULL if unknown.
	struct map functions; // By a hash of source and line.
};

static void put_lua_string(struct buffer *out, const char *text, const char *suffix)
{
	buffer_puts(out, "'");
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		buffer_printf(out, isalnum(*c) || strchr("/._-", *c) ? "%c" : "\\%03d", *c);
	buffer_printf(out, "%s'", suffix);
}

static void prepare_launch(struct launch_setup *setup)
{
	const char *folder = lua_launch_is_unreadable(setup) ? launch_scratch_dir(setup) : NULL;
	const char *theirs = launch_getenv(setup, "LUA_INIT") ?: "";
	if (!folder)
		return;
	AUTO_BUFFER script = { 0 };
	buffer_puts(&script, watcher);
	put_lua_string(&script, folder, LOG_PREFIX);
	buffer_puts(&script, ") end ");
	if (*theirs == '@') {
		buffer_puts(&script, "dofile ");
		put_lua_string(&script, theirs + 1, "");
	} else {
		buffer_puts(&script, theirs);
	}
	launch_setenv(setup, "LUA_INIT", buffer_text(&script));
}

static void forget_functions(struct luajit_log *lua)
{
	map_for_each(entry, &lua->functions)
		function_drop(entry->pointer);
	map_deinit(&lua->functions);
}

/* NULL unless exactly one function begins on that line. */
static char *name_at(const struct process *process, const char *path, uint32_t line)
{
	AUTO_FD fd = process_open_file(process, path);
	AUTO_BUFFER text = { 0 };
	if (fd < 0 || fd_read_all(fd, LUA_MAX_SOURCE_SIZE, &text) != 0)
		return NULL;
	CLEANUP(lua_source_deinit) struct lua_source source = { 0 };
	lua_source_read(&source, buffer_text(&text), text.count);
	struct lua_definition *found = NULL;
	vec_for_each(definition, &source) {
		if (definition->keyword_line != line && definition->parenthesis_line != line)
			continue;
		if (found)
			return NULL;
		found = definition;
	}
	return found ? TAKE(found->name) : NULL;
}

/* A source is "@" and a path, or "=" and any label. */
static struct function *make_function(const struct luajit_log *lua, const char *source, uint32_t line)
{
	bool is_file = *source++ == '@';
	AUTO_FREE char *path = is_file && *source != '/' && lua->working_dir
				       ? xasprintf("%s/%s", lua->working_dir, source)
				       : xstrdup(source);
	AUTO_FREE char *name = is_file && line ? name_at(lua->log.target->process, path, line) : NULL;
	if (!name)
		name = line ? xasprintf("(anonymous) %s:%u", path_base(path), line)
			    : xasprintf("(main chunk) %s", path_base(path));
	return function_create(name, path, line, NULL);
}

static void on_line(struct launch_log *log, char *text)
{
	struct luajit_log *lua = container_of(log, struct luajit_log, log);
	uint64_t start = strtoull(text, &text, 16), size = strtoull(text, &text, 16);
	uint32_t line = (uint32_t)strtoul(text, &text, 10);
	if (size > CODE_MAX_BYTES || *text++ != ' ' || !*text)
		return;

	if (lua->functions.count == MAX_FUNCTIONS)
		forget_functions(lua);
	struct map_entry *entry = map_insert(&lua->functions, hash_bytes(text, strlen(text), line));
	if (!entry->pointer)
		entry->pointer = make_function(lua, text, line);
	SCOPED(code) code =
		code_create(entry->pointer, (struct tier){ CODE_OPTIMIZED, "trace" }, start, (uint32_t)size);
	launch_log_claim(log, code);
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	const struct launch_setup *launch = target->options->launch;
	if (!launch || !mapping_export(mapping, LUAJIT_SYMBOL) || !launch_gave(target, "LUA_INIT"))
		return NULL;
	struct luajit_log *lua = NEW(struct luajit_log);
	lua->log = launch_log_begin(
		target, xasprintf("%s" LOG_PREFIX "%d", launch->scratch_dir, target->process->own_pid));
	AUTO_FREE char *link = xasprintf("/proc/%d/cwd", target->process->pid);
	lua->working_dir = realpath(link, NULL);
	*runtime_out = &lua->runtime;
	return NULL;
}

static void poll_log(struct runtime *runtime, UNUSED bool last)
{
	launch_log_read(&container_of(runtime, struct luajit_log, runtime)->log, on_line);
}

static void detach(struct runtime *runtime)
{
	AUTO_FREE struct luajit_log *lua = container_of(runtime, struct luajit_log, runtime);
	launch_log_deinit(&lua->log);
	forget_functions(lua);
	free(lua->working_dir);
}

const struct runtime_ops luajit_log_ops = {
	.name = "LuaJIT's trace log",
	.is_general = true,
	.prepare_launch = prepare_launch,
	.attach = attach,
	.poll = poll_log,
	.detach = detach,
};
