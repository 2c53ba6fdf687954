#include "runtime/vm/luajit/source.h"

#include <ctype.h>

#include "base/buffer.h"

enum { MAX_NAME = 256, MAX_NESTING = 1024, MAX_DEFINITIONS = 1 << 18 };

struct token {
	enum { TOKEN_END, TOKEN_WORD, TOKEN_STRING, TOKEN_OTHER } kind;
	const char *text; // A string's is without its quotes.
	size_t length;
	uint32_t line;
};

struct lexer {
	const char *at, *end;
	uint32_t line;
};

static char peek(const struct lexer *lexer, size_t ahead)
{
	return ahead < (size_t)(lexer->end - lexer->at) ? lexer->at[ahead] : '\0';
}

/* A carriage return and a line feed, in either order, end one line. */
static void advance(struct lexer *lexer)
{
	if (lexer->at == lexer->end)
		return;
	char c = *lexer->at++;
	if (c != '\n' && c != '\r')
		return;
	lexer->line++;
	lexer->at += peek(lexer, 0) == (c == '\n' ? '\r' : '\n');
}

static void skip_line(struct lexer *lexer)
{
	while (lexer->at < lexer->end && *lexer->at != '\n' && *lexer->at != '\r')
		lexer->at++;
}

/* The length of a long bracket such as [==[, or 0. */
static size_t long_bracket(const struct lexer *lexer, char bracket)
{
	size_t length = 1;
	if (peek(lexer, 0) != bracket)
		return 0;
	while (peek(lexer, length) == '=')
		length++;
	return peek(lexer, length) == bracket ? length + 1 : 0;
}

static bool skip_long_text(struct lexer *lexer)
{
	size_t length = long_bracket(lexer, '[');
	lexer->at += length;
	while (length && lexer->at < lexer->end && long_bracket(lexer, ']') != length)
		advance(lexer);
	lexer->at += lexer->at < lexer->end ? length : 0;
	return length;
}

static void skip_blanks(struct lexer *lexer)
{
	for (;;) {
		while (isspace((unsigned char)peek(lexer, 0)))
			advance(lexer);
		if (peek(lexer, 0) != '-' || peek(lexer, 1) != '-')
			return;
		lexer->at += 2;
		if (!skip_long_text(lexer))
			skip_line(lexer);
	}
}

static bool is_word_part(char c)
{
	return isalnum((unsigned char)c) || c == '_' || !isascii(c);
}

static struct token read_string(struct lexer *lexer, struct token token)
{
	char quote = *lexer->at++;
	while (lexer->at < lexer->end && *lexer->at != quote) {
		lexer->at += *lexer->at == '\\';
		advance(lexer);
	}
	token = (struct token){ TOKEN_STRING, token.text + 1, (size_t)(lexer->at - token.text - 1),
				token.line };
	advance(lexer);
	return token;
}

static struct token next_token(struct lexer *lexer)
{
	skip_blanks(lexer);
	struct token token = { lexer->at < lexer->end ? TOKEN_OTHER : TOKEN_END, lexer->at,
			       .line = lexer->line };
	char c = peek(lexer, 0);
	if (c == '"' || c == '\'')
		return read_string(lexer, token);
	if (is_word_part(c)) {
		token.kind = isdigit((unsigned char)c) ? TOKEN_OTHER : TOKEN_WORD;
		while (is_word_part(peek(lexer, 0)) || (token.kind == TOKEN_OTHER && peek(lexer, 0) == '.'))
			lexer->at++;
	} else if (!skip_long_text(lexer)) {
		advance(lexer);
		if (c && ((strchr("=~<>", c) && peek(lexer, 0) == '=') ||
			  (strchr(".:", c) && peek(lexer, 0) == c)))
			lexer->at += 1 + (c == '.' && peek(lexer, 1) == '.');
	}
	token.length = (size_t)(lexer->at - token.text);
	return token;
}

static bool is(struct token token, const char *text)
{
	return token.kind != TOKEN_STRING && token.length == strlen(text) &&
	       memcmp(token.text, text, token.length) == 0;
}

/* Something that has yet to be closed. */
struct opening {
	bool is_table, is_function;
	struct lua_definition definition;
};

struct parser {
	struct lexer lexer;
	struct lua_source *source;
	VEC(struct opening) openings;
	struct token before[3]; // The latest first.

	// The variable or field that the last tokens spell, such as a.b["c"].
	struct buffer target;
	bool is_in_list; // A comma came before it.
};

static struct token take(struct parser *parser)
{
	memmove(parser->before + 1, parser->before, sizeof(parser->before) - sizeof(*parser->before));
	return parser->before[0] = next_token(&parser->lexer);
}

static void add_part(struct buffer *name, const char *separator, struct token part)
{
	if (name->count <= MAX_NAME) {
		buffer_puts(name, name->count ? separator : "");
		buffer_put(name, part.text, MIN(part.length, MAX_NAME + 1));
	}
}

static bool is_plain(struct token string)
{
	size_t length = 0;
	while (length < string.length && is_word_part(string.text[length]))
		length++;
	return length && length == string.length;
}

/* Only marks begin with a bracket, so the key of a table that has no name keeps just its quotes. */
static void add_key(struct buffer *name, struct token key)
{
	if (is_plain(key))
		add_part(name, ".", key);
	else if (name->count <= MAX_NAME)
		buffer_printf(name, name->count ? "[\"%.*s\"]" : "\"%.*s\"", (int)MIN(key.length, MAX_NAME),
			      key.text);
}

static void follow_target(struct parser *parser)
{
	struct token token = parser->before[0], last = parser->before[1];
	if (token.kind == TOKEN_WORD) {
		if (!is(last, ".")) {
			parser->target.count = 0;
			parser->is_in_list = is(last, ",");
		}
		add_part(&parser->target, ".", token);
	} else if (is(token, "]") && last.kind == TOKEN_STRING && is(parser->before[2], "[")) {
		add_key(&parser->target, last);
	} else if (!is(token, ".") && !is(token, "=") && !is(token, "[") &&
		   !(token.kind == TOKEN_STRING && is(last, "["))) {
		parser->target.count = 0;
	}
}

/* Of `a, b = function`, the function is not b. In a table, a comma comes before each key but the first. */
static bool is_assigned(const struct parser *parser)
{
	bool is_in_table = parser->openings.count && vec_last(&parser->openings)->is_table;
	return is(parser->before[1], "=") && (is_in_table || !parser->is_in_list);
}

static void open_function(struct parser *parser)
{
	struct lua_definition definition = { .keyword_line = parser->before[0].line };
	struct buffer *name = &parser->target;
	if (!is_assigned(parser))
		name->count = 0;

	struct token token = take(parser);
	for (; token.kind == TOKEN_WORD || is(token, ".") || is(token, ":"); token = take(parser)) {
		if (token.kind == TOKEN_WORD)
			add_part(name, is(parser->before[1], ":") ? ":" : ".", token);
		if (is(token, ":"))
			definition.parameters_hash = lua_add_parameter(0, "self", strlen("self"));
	}
	definition.parenthesis_line = token.line;
	while (token.kind != TOKEN_END && !is(token = take(parser), ")")) {
		if (token.kind == TOKEN_WORD)
			definition.parameters_hash =
				lua_add_parameter(definition.parameters_hash, token.text, token.length);
	}
	definition.name = name->count && name->count <= MAX_NAME ? xstrdup(buffer_text(name)) : NULL;
	name->count = 0;
	vec_push(&parser->openings, (struct opening){ .is_function = true, definition });
}

static void close_innermost(struct parser *parser)
{
	struct opening closed = parser->openings.items[--parser->openings.count];
	closed.definition.last_line = parser->before[0].line;
	if (closed.is_function)
		vec_push(parser->source, closed.definition);
}

void lua_source_read(struct lua_source *source, const char *text, size_t size)
{
	struct parser parser = { { text, text + size, 1 }, source };
	if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
		parser.lexer.at += 3;
	if (peek(&parser.lexer, 0) == '#')
		skip_line(&parser.lexer);

	for (struct token token; (token = take(&parser)).kind != TOKEN_END &&
				 parser.openings.count < MAX_NESTING && source->count < MAX_DEFINITIONS;) {
		if (is(token, "function")) {
			open_function(&parser);
			continue;
		}
		if (is(token, "do") || is(token, "if") || is(token, "repeat") || is(token, "{"))
			vec_push(&parser.openings, (struct opening){ .is_table = is(token, "{") });
		else if (parser.openings.count && (is(token, "end") || is(token, "until") || is(token, "}")))
			close_innermost(&parser);
		follow_target(&parser);
	}
	vec_for_each(opening, &parser.openings)
		free(opening->definition.name);
	vec_free(&parser.openings);
	buffer_deinit(&parser.target);
}

void lua_source_deinit(struct lua_source *source)
{
	vec_for_each(definition, source)
		free(definition->name);
	vec_free(source);
}

const struct lua_definition *lua_source_find(const struct lua_source *source, uint32_t first_line,
					     uint32_t last_line, uint64_t parameters_hash)
{
	static const struct lua_definition unsure;
	const struct lua_definition *found = NULL;
	for (size_t i = vec_partition_point(source, item, item->last_line < last_line);
	     i < source->count && source->items[i].last_line == last_line; i++) {
		const struct lua_definition *definition = &source->items[i];
		if (definition->parameters_hash != parameters_hash ||
		    (first_line != definition->keyword_line && first_line != definition->parenthesis_line))
			continue;
		if (found)
			return &unsure;
		found = definition;
	}
	return found;
}
