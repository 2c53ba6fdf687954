/*
 * What jitsight tells the agent of agents/recompile, which includes this too. The agent's options are words
 * of eight hexadecimal digits: the version; the two halves of the address of the JVM's function that discards
 * a method's code; then two words for each method, its class's hash and its own.
 */
#pragma once

#include <stdint.h>

enum {
	AGENT_VERSION = 1,
	AGENT_WORD_DIGITS = 8,
	AGENT_MAX_METHODS = 60, // The JVM takes options of up to 1,024 bytes.
	AGENT_LOOP_BIT = 1, // Of a method's word: the code that its loops are entered in is meant.
};

struct agent_method {
	uint32_t class_hash, own_hash;
};

/* FNV-1a of the ASCII characters, on which the JVM's UTF-8 and the real one agree. */
static inline uint32_t agent_hash_byte(uint32_t hash, char byte)
{
	return (uint8_t)byte < 0x80 ? (hash ^ (uint8_t)byte) * 16777619 : hash;
}

/* Of "pkg/Class", up to a ';' or a hidden class's number, which the JVM spells in several ways. */
static inline uint32_t agent_hash_class(const char *name)
{
	uint32_t hash = 2166136261;
	for (; *name && *name != ';'; name++) {
		if ((*name == '/' || *name == '.' || *name == '+') && name[1] >= '0' && name[1] <= '9')
			break;
		hash = agent_hash_byte(hash, *name);
	}
	return hash;
}

static inline uint32_t agent_hash_method(const char *name, const char *signature)
{
	uint32_t hash = 2166136261;
	for (; *name; name++)
		hash = agent_hash_byte(hash, *name);
	for (; *signature; signature++)
		hash = agent_hash_byte(hash, *signature);
	return hash << 1;
}
