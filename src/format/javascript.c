#include "format/javascript.h"

#include "base/text.h"

#define SPACES " \t\r\n"

enum { MAX_CLASS_HEADING = 256 };

struct js_word js_word_at(const char *text, size_t at)
{
	size_t end = at + (text[at] == '#');
	while (js_is_letter(text[end]))
		end++;
	return (struct js_word){ at, end - at };
}

bool js_word_is(const char *text, struct js_word word, const char *wanted)
{
	return word.size == strlen(wanted) && memcmp(text + word.at, wanted, word.size) == 0;
}

static bool is_any(const char *text, struct js_word word, const char *const *wanted)
{
	while (*wanted && !js_word_is(text, word, *wanted))
		wanted++;
	return *wanted;
}

static size_t skip_spaces(const char *text, size_t at)
{
	return at + strspn(text + at, SPACES);
}

static struct js_word word_after(const char *text, struct js_word word)
{
	return js_word_at(text, skip_spaces(text, word.at + word.size));
}

static size_t skip_spaces_back(const char *text, size_t end)
{
	while (end && strchr(SPACES, text[end - 1]))
		end--;
	return end;
}

static struct js_word word_before(const char *text, size_t end)
{
	size_t at = end = skip_spaces_back(text, end);
	while (at && js_is_letter(text[at - 1]))
		at--;
	at -= at && at < end && text[at - 1] == '#';
	return (struct js_word){ at, end - at };
}

/* Moves @p end back over one of these characters, if that comes next. */
static bool take_back(const char *text, size_t *end, const char *any)
{
	size_t at = skip_spaces_back(text, *end);
	if (!at || !strchr(any, text[at - 1]))
		return false;
	*end = at - 1;
	return true;
}

static size_t with_async(const char *text, size_t at)
{
	struct js_word word = word_before(text, at);
	return js_word_is(text, word, "async") ? word.at : at;
}

/* The word in "word =" or "word:". */
static struct js_word assigned_to(const char *text, size_t value)
{
	return take_back(text, &value, "=:") ? word_before(text, value) : (struct js_word){ 0 };
}

static struct js_word class_name(const char *text, struct js_word keyword)
{
	struct js_word own = word_after(text, keyword);
	return own.size && !js_word_is(text, own, "extends") ? own : assigned_to(text, keyword.at);
}

struct js_head js_head_before(const char *text, size_t start)
{
	if (js_word_is(text, js_word_at(text, start), "class"))
		return (struct js_head){ start, class_name(text, js_word_at(text, start)) };

	struct js_head head = { start };
	struct js_word last = word_before(text, start);
	size_t end = start;
	if (last.size && !js_word_is(text, last, "function")) {
		head.name = last;
		end = last.at;
	}
	take_back(text, &end, "*");
	struct js_word keyword = word_before(text, end);
	if (js_word_is(text, keyword, "function"))
		head.at = with_async(text, keyword.at);
	if (head.name.size)
		return head;

	head.name = assigned_to(text, head.at);
	for (end = head.name.at; head.name.size && take_back(text, &end, "."); end = head.owner.at)
		head.owner = word_before(text, end);
	return head;
}

struct js_word js_class_around(const char *text, size_t at)
{
	for (size_t depth = 1; depth && at; at--)
		depth += (text[at - 1] == '}') - (text[at - 1] == '{');
	for (size_t end = at; end && at - end < MAX_CLASS_HEADING; end--) {
		struct js_word word = word_before(text, end);
		if (js_word_is(text, word, "class") && !js_is_letter(text[word.at + word.size]))
			return class_name(text, word);
	}
	return (struct js_word){ 0 };
}

struct js_word js_variable_around(const char *text, size_t at)
{
	for (size_t depth = 0; at; at--) {
		char c = text[at - 1];
		if (strchr(")]}", c))
			depth++;
		else if (strchr("([{", c))
			depth -= depth > 0;
		else if (!depth && c == '=' && !strchr("=>", text[at]) && word_before(text, at - 1).size)
			return word_before(text, at - 1);
	}
	return (struct js_word){ 0 };
}

/* Not the type in "f: Type = ", nor a branch of a conditional, nor a label of a switch. */
static struct js_word surely_assigned_to(const char *line, size_t value)
{
	static const char *const declarers[] = { "const",   "let",	 "var",	     "static", "public",
						 "private", "protected", "readonly", NULL };

	struct js_word name = assigned_to(line, value);
	size_t end = skip_spaces_back(line, name.at);
	bool is_sure =
		!end || take_back(line, &end, "{,;") || is_any(line, word_before(line, end), declarers);
	return is_sure ? name : (struct js_word){ 0 };
}

static bool is_lone_parameter(const char *line, struct js_word word)
{
	return word.size && text_after(line + skip_spaces(line, word.at + word.size), "=>");
}

struct js_word js_function_name(const char *line, size_t at)
{
	static const char *const modifiers[] = { "export", "default", "async", NULL };
	static const char *const openers[] = { "async", "function", NULL };

	struct js_word word = word_after(line, (struct js_word){ at });
	while (is_any(line, word, modifiers))
		word = word_after(line, word);
	size_t start = word.at;
	if (js_word_is(line, word, "function")) {
		size_t after = word.at + word.size;
		struct js_word own = js_word_at(line, after + strspn(line + after, SPACES "*"));
		if (own.size)
			return own;
	} else if (line[start] == '(') {
		// Parentheses around a function are there to call it, so its result is what is assigned.
		struct js_word inner = word_after(line, (struct js_word){ start, 1 });
		if (line[inner.at] == '(' || is_any(line, inner, openers) || is_lone_parameter(line, inner))
			return (struct js_word){ 0 };
	} else if (!is_lone_parameter(line, word) && line[start] != '<' && !take_back(line, &start, "(")) {
		return (struct js_word){ 0 };
	}
	return surely_assigned_to(line, with_async(line, start));
}
