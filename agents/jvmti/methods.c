#include "methods.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

#define CACHE_LIFE_NS (10 * NS_PER_S)

static void method_destroy(struct method *method)
{
	free(method->name);
	free(method->file);
	free(method);
}

static char *join(const char *start, size_t length, const char *separator, const char *end)
{
	char *text = malloc(length + strlen(separator) + strlen(end) + 1);
	if (text)
		stpcpy(stpcpy(mempcpy(text, start, length), separator), end);
	return text;
}

/* Hidden classes end in their address, and lambdas in a serial number too, which differ from run to run. */
static size_t stable_length(const char *class)
{
	const char *lambda = strstr(class, "$$Lambda");
	return lambda ? lambda - class + strlen("$$Lambda") : strcspn(class, ".;");
}

/* @p signature is "Lpkg/Class;". */
static void set_names(struct method *method, const char *signature, const char *name, const char *source)
{
	const char *class = signature + (signature[0] == 'L');
	size_t length = stable_length(class);
	method->name = join(class, length, ".", name);
	for (char *slash = method->name; slash && (slash = strchr(slash, '/'));)
		*slash = '.';
	const char *package_end = memrchr(class, '/', length);
	if (source)
		method->file = join(class, package_end ? package_end + 1 - class : 0, "", source);
}

static void ask_names(jvmtiEnv *jvmti, struct method *method)
{
	jclass class;
	char *name = NULL, *signature = NULL, *source = NULL;
	if (!(*jvmti)->GetMethodName(jvmti, method->id, &name, NULL, NULL) &&
	    !(*jvmti)->GetMethodDeclaringClass(jvmti, method->id, &class) &&
	    !(*jvmti)->GetClassSignature(jvmti, class, &signature, NULL)) {
		(*jvmti)->GetSourceFileName(jvmti, class, &source);
		set_names(method, signature, name, source);
	}
	(*jvmti)->Deallocate(jvmti, (unsigned char *)name);
	(*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
	(*jvmti)->Deallocate(jvmti, (unsigned char *)source);
}

static struct method *ask(jvmtiEnv *jvmti, jmethodID id)
{
	jint count;
	jvmtiLineNumberEntry *lines = NULL;
	if ((*jvmti)->GetLineNumberTable(jvmti, id, &count, &lines))
		count = 0; // It is native, or was compiled without lines.
	struct method *method = malloc(sizeof(*method) + count * sizeof(*lines));
	if (method) {
		*method = (struct method){ .id = id, .line_count = count };
		if (count)
			memcpy(method->lines, lines, count * sizeof(*lines));
		method->first_line = method_line(method, 0);
		ask_names(jvmti, method);
	}
	(*jvmti)->Deallocate(jvmti, (unsigned char *)lines);
	return method;
}

const struct method *method_find(struct method_cache *cache, jmethodID id)
{
	const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
	struct method **link = &cache->buckets[(uintptr_t)id * golden_ratio >> (64 - METHOD_BUCKET_BITS)];
	while (*link && (*link)->id != id)
		link = &(*link)->next;
	if (!*link)
		*link = ask(cache->jvmti, id);
	if (*link && !(*link)->name)
		method_destroy(TAKE(*link));
	return *link;
}

void method_cache_age(struct method_cache *cache)
{
	uint64_t now_ns = clock_now_ns();
	if (now_ns < cache->expires_ns)
		return;
	cache->expires_ns = now_ns + CACHE_LIFE_NS;
	for (size_t i = 0; i < ARRAY_SIZE(cache->buckets); i++) {
		for (struct method *method; (method = cache->buckets[i]);) {
			cache->buckets[i] = method->next;
			method_destroy(method);
		}
	}
}

/* The table is in no promised order. A negative index stands for the method's entry. */
uint32_t method_line(const struct method *method, jlocation bytecode)
{
	const jvmtiLineNumberEntry *best = NULL;
	for (const jvmtiLineNumberEntry *entry = method->lines; entry < method->lines + method->line_count;
	     entry++) {
		if (entry->start_location <= MAX(bytecode, 0) &&
		    (!best || entry->start_location > best->start_location))
			best = entry;
	}
	return best ? best->line_number : 0;
}
