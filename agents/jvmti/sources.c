#include "sources.h"

#include <jvmticmlr.h>
#include <stdlib.h>

/* A node of the tree, numbered as the library does: calls[0] is the root, and calls[n] is inlines[n - 1]. */
struct call {
	const struct method *method;
	jint bytecode; // Where the caller calls it.
	uint32_t first_callee, next_sibling; // 0 for none.
};

static const jvmtiCompiledMethodLoadInlineRecord *find_stacks(const void *compile_info)
{
	const jvmtiCompiledMethodLoadRecordHeader *record = compile_info;
	while (record && record->kind != JVMTI_CMLR_INLINE_INFO)
		record = record->next;
	return (const jvmtiCompiledMethodLoadInlineRecord *)record;
}

/* Enough for the worst case, in which no two stacks share a call. Pages that stay unused cost nothing. */
static bool allocate(struct sources *sources, const jvmtiCompiledMethodLoadInlineRecord *stacks)
{
	size_t frames = 1;
	for (jint i = 0; i < stacks->numpcs; i++)
		frames += stacks->pcinfo[i].numstackframes;
	sources->lines = malloc((stacks->numpcs + 1) * sizeof(*sources->lines));
	sources->inlines = malloc(frames * sizeof(*sources->inlines));
	sources->calls = malloc(frames * sizeof(*sources->calls));
	return sources->lines && sources->inlines && sources->calls;
}

/* @return The number of the call, or 0 if its method is unknown. */
static uint32_t find_call(struct sources *sources, struct method_cache *cache, uint32_t caller, jint bytecode,
			  jmethodID id)
{
	struct call *calls = sources->calls;
	for (uint32_t call = calls[caller].first_callee; call; call = calls[call].next_sibling) {
		if (calls[call].bytecode == bytecode && calls[call].method->id == id)
			return call;
	}
	const struct method *method = method_find(cache, id);
	if (!method)
		return 0;
	uint32_t call = ++sources->inline_count;
	sources->inlines[call - 1] =
		(struct jitsight_inline){ method->name, method->file, method->first_line, caller,
					  method_line(calls[caller].method, bytecode) };
	calls[call] = (struct call){ method, bytecode, .next_sibling = calls[caller].first_callee };
	calls[caller].first_callee = call;
	return call;
}

static void add_line(struct sources *sources, struct jitsight_line line)
{
	const struct jitsight_line *last =
		sources->line_count ? &sources->lines[sources->line_count - 1] : NULL;
	if (!last || last->line != line.line || last->inlined != line.inlined)
		sources->lines[sources->line_count++] = line;
}

/* The stack has its innermost frame first. */
static void add_stack(struct sources *sources, struct method_cache *cache, const PCStackInfo *stack,
		      uint32_t offset)
{
	uint32_t call = 0;
	jint frame = stack->numstackframes - 1;
	for (; frame > 0; frame--) {
		uint32_t callee =
			find_call(sources, cache, call, stack->bcis[frame], stack->methods[frame - 1]);
		if (!callee)
			break;
		call = callee;
	}
	uint32_t line = method_line(sources->calls[call].method, stack->bcis[frame]);
	add_line(sources, (struct jitsight_line){ offset, line, call });
}

void sources_describe(struct sources *sources, struct method_cache *cache, const struct method *root,
		      const void *compile_info, struct jitsight_code *code)
{
	const jvmtiCompiledMethodLoadInlineRecord *stacks = find_stacks(compile_info);
	if (!stacks || !allocate(sources, stacks))
		return;
	sources->calls[0] = (struct call){ root };

	// A stack describes the instructions that end at its pc.
	size_t offset = 0;
	for (const PCStackInfo *stack = stacks->pcinfo; stack < stacks->pcinfo + stacks->numpcs; stack++) {
		size_t end = (uintptr_t)stack->pc - (uintptr_t)code->address;
		if (end > offset && end <= code->size && stack->numstackframes > 0) {
			add_stack(sources, cache, stack, offset);
			offset = end;
		}
	}
	if (offset > 0 && offset < code->size)
		add_line(sources, (struct jitsight_line){ offset });

	code->lines = sources->lines;
	code->line_count = sources->line_count;
	code->inlines = sources->inlines;
	code->inline_count = sources->inline_count;
}

void sources_deinit(struct sources *sources)
{
	free(sources->lines);
	free(sources->inlines);
	free(sources->calls);
}
