#include "cli/process_operand.h"

#include "os/process_name.h"

enum { MAX_LISTED = 20, MAX_SHOWN_COMMAND = 120 };

static void list_candidates(const struct pid_list *pids)
{
	for (size_t i = 0; i < MIN(pids->count, MAX_LISTED); i++) {
		CLEANUP(process_name_deinit) struct process_name name = { 0 };
		AUTO_BUFFER command = { 0 };
		if (process_name_read(&name, pids->items[i]))
			buffer_put_cut(&command, name.command, strlen(name.command), MAX_SHOWN_COMMAND);
		command_say("%7d  %s", pids->items[i], buffer_text(&command));
	}
}

struct error *process_operand_resolve(const char *text, pid_t *pid_out)
{
	if (!text[strspn(text, "0123456789")]) {
		uint64_t pid;
		TRY(command_parse_number("PID", text, 1, INT32_MAX, &pid));
		*pid_out = (pid_t)pid;
		return NULL;
	}
	AUTO_FREE struct pid_list pids = { 0 };
	process_name_search(text, &pids);
	if (!pids.count)
		return error_new(ERROR_NOT_FOUND, "no process is named '%s'; `jitsight ps` lists the names",
				 text);
	if (pids.count > 1) {
		list_candidates(&pids);
		return error_new(ERROR_BAD_INPUT, "'%s' fits %zu unrelated processes; give the pid of one",
				 text, pids.count);
	}
	*pid_out = pids.items[0];
	return NULL;
}

void process_operand_take(struct process_operand *operand, int option, int argc, char **argv)
{
	if (option == 'p')
		*operand = (struct process_operand){ optarg, operand->count + 1 };
	else if (option == -1 && optind < argc)
		*operand = (struct process_operand){ argv[optind], operand->count + (size_t)(argc - optind) };
}

struct error *process_operand_need(const struct process_operand *operand, pid_t *pid_out)
{
	if (operand->count != 1)
		return error_new(ERROR_USAGE, "name %s process, by its pid or its name",
				 operand->count ? "at most one" : "one");
	return process_operand_resolve(operand->text, pid_out);
}
