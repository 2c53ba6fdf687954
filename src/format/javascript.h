/*
 * Finds the names of functions in JavaScript or TypeScript, from the few tokens around a known place.
 * A text is a string in which any byte above 127 counts as a letter.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* An identifier or a keyword in a text. Its size is 0 if there is none. */
struct js_word {
	size_t at, size;
};

static inline bool js_is_letter(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
	       c == '$' || c & 0x80;
}

struct js_word js_word_at(const char *text, size_t at);
bool js_word_is(const char *text, struct js_word word, const char *wanted);

/* What stands before a function's parameters. It is a guess, to be checked against the function's name. */
struct js_head {
	size_t at; // Of "async" or "function"; else of the parameters.
	struct js_word name; // Its own, or that of what it is assigned to.
	struct js_word owner; // The "a" of "a.b.name = function".
};

/** @param start Where its parameters begin; for a constructor that was not written, its class. */
struct js_head js_head_before(const char *text, size_t start);

/** The name of the class whose body holds the member at @p at. A guess too: a brace may be in a string. */
struct js_word js_class_around(const char *text, size_t at);

/** The variable of the innermost assignment whose value holds @p at, as in "a = [b, () => c]". A guess too.
 */
struct js_word js_variable_around(const char *text, size_t at);

/** The name of the function that begins at @p at of one line, if that line leaves no doubt of it. */
struct js_word js_function_name(const char *line, size_t at);
