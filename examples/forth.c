/*
 * A Forth that compiles each word to x86-64 and tells profilers about it through libjitsight.
 *
 *   cc -O2 forth.c -o forth $(pkg-config --cflags --libs jitsight)
 *   ./forth [--dormant] [FILE]
 *
 * It knows numbers, + - * / and < = dup drop swap over, if else then, begin until, ": NAME ... ;", "."
 * and "forget NAME". Like any Forth, it trusts a program to keep its stack in order.
 */
#include <err.h>
#include <jitsight.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_WORDS = 1024, MAX_TOKENS = 256, MAX_INLINED_TOKENS = 5, MAX_WORD_BYTES = 8192, STACK_SIZE = 1024 };

struct token {
	char text[32];
	unsigned line;
	struct word *word; // What it meant when it was read, if it names a word.
};

struct word {
	struct token name, body[MAX_TOKENS];
	size_t length;
	struct jitsight_code code; // Kept, with its two arrays, for the replay.
	struct jitsight_line lines[MAX_TOKENS];
	struct jitsight_inline inlines[MAX_TOKENS];
};

static struct word words[MAX_WORDS];
static size_t word_count;
static pthread_mutex_t words_lock = PTHREAD_MUTEX_INITIALIZER;
static struct jitsight *jit;
static const char *source = "stdin";
static unsigned char *here; // Where the next instruction goes.
static unsigned char *marks[MAX_TOKENS]; // The open ifs and begins.
static size_t mark_count;

/* rdi points to the top of the data stack. */
#define PUSH "\x48\x83\xc7\x08\x48\x89\x07" // add rdi, 8; mov [rdi], rax
#define DROP "\x48\x83\xef\x08" // sub rdi, 8
#define LOAD "\x48\x8b\x07" // mov rax, [rdi]
#define STORE "\x48\x89\x07" // mov [rdi], rax
#define COMPARE(condition) \
	LOAD DROP "\x48\x39\x07\x0f" condition "\xc0\x0f\xb6\xc0" STORE // cmp; setcc; movzx
#define JUMP_IF_ZERO LOAD DROP "\x48\x85\xc0\x0f\x84" // test rax, rax; jz

static const char *const primitives[][2] = {
	{ "+", LOAD DROP "\x48\x01\x07" }, // add [rdi], rax
	{ "-", LOAD DROP "\x48\x29\x07" }, // sub [rdi], rax
	{ "and", LOAD DROP "\x48\x21\x07" }, // and [rdi], rax
	{ "*", LOAD DROP "\x48\x0f\xaf\x07" STORE }, // imul rax, [rdi]
	{ "/", "\x48\x8b\x0f" DROP LOAD "\x48\x99\x48\xf7\xf9" STORE }, // mov rcx, [rdi]; cqo; idiv rcx
	{ "<", COMPARE("\x9c") },
	{ "=", COMPARE("\x94") },
	{ "dup", LOAD PUSH },
	{ "drop", DROP },
	{ "over", "\x48\x8b\x47\xf8" PUSH }, // mov rax, [rdi - 8]
	{ "swap",
	  LOAD "\x48\x8b\x4f\xf8\x48\x89\x0f\x48\x89\x47\xf8" }, // [rdi - 8] to [rdi], rax to [rdi - 8]
};

static void emit(const char *bytes)
{
	for (; *bytes; bytes++)
		*here++ = *bytes;
}

static void emit_operand(int32_t value)
{
	memcpy(here, &value, sizeof(value));
	here += sizeof(value);
}

static void emit_branch(const char *opcode, const unsigned char *target)
{
	emit(opcode);
	emit_operand((int32_t)(target - (here + sizeof(int32_t))));
}

/* Aims the branch that ends at @p end here. */
static void land(unsigned char *end)
{
	memcpy(end - sizeof(int32_t), &(int32_t){ (int32_t)(here - end) }, sizeof(int32_t));
}

static bool is(const struct token *token, const char *text)
{
	return strcmp(token->text, text) == 0;
}

static int32_t number(const struct token *token)
{
	char *end;
	long value = strtol(token->text, &end, 10);
	if (*end || value != (int32_t)value)
		errx(1, "%s:%u: unknown word %s", source, token->line, token->text);
	return (int32_t)value;
}

static unsigned char *pop_mark(const struct token *token)
{
	if (mark_count == 0)
		errx(1, "%s:%u: unmatched %s", source, token->line, token->text);
	return marks[--mark_count];
}

static void compile_token(const struct token *token)
{
	for (size_t i = 0; i < sizeof(primitives) / sizeof(*primitives); i++) {
		if (is(token, primitives[i][0])) {
			emit(primitives[i][1]);
			return;
		}
	}
	if (is(token, "if") || is(token, "else")) {
		emit_branch(is(token, "if") ? JUMP_IF_ZERO : "\xe9", here); // jmp
		if (is(token, "else"))
			land(pop_mark(token));
		marks[mark_count++] = here;
	} else if (is(token, "then")) {
		land(pop_mark(token));
	} else if (is(token, "begin")) {
		marks[mark_count++] = here;
	} else if (is(token, "until")) {
		emit_branch(JUMP_IF_ZERO, pop_mark(token));
	} else if (token->word) {
		emit_branch("\xe8", token->word->code.address); // call
	} else {
		emit("\x48\xc7\xc0"); // mov rax, number
		emit_operand(number(token));
		emit(PUSH);
	}
}

/* Compiles @p body as part of @p word. @p inlined is the number of that call, or 0 for its own body. */
static void compile_body(struct word *word, const struct word *body, uint32_t inlined)
{
	struct jitsight_code *code = &word->code;
	for (const struct token *token = body->body; token < body->body + body->length; token++) {
		const struct word *callee = token->word;
		if (code->line_count == MAX_TOKENS || code->inline_count == MAX_TOKENS)
			errx(1, "%s:%u: %s is too long", source, token->line, code->name);
		if (callee && callee->length <= MAX_INLINED_TOKENS) {
			word->inlines[code->inline_count++] =
				(struct jitsight_inline){ callee->name.text, source, callee->name.line,
							  .caller = inlined, .call_line = token->line };
			compile_body(word, callee, code->inline_count);
		} else {
			uint32_t offset = here - (const unsigned char *)code->address;
			word->lines[code->line_count++] =
				(struct jitsight_line){ offset, token->line, inlined };
			compile_token(token);
		}
	}
}

static void compile(struct word *word)
{
	word->code = (struct jitsight_code){ .struct_size = sizeof(word->code),
					     .name = word->name.text,
					     .address = here,
					     .tier = JITSIGHT_TIER_BASELINE,
					     .file = source,
					     .line = word->name.line,
					     .lines = word->lines,
					     .inlines = word->inlines };
	emit("\x55\x48\x89\xe5"); // push rbp; mov rbp, rsp
	compile_body(word, word, 0);
	emit("\x48\x89\xf8\x5d\xc3"); // mov rax, rdi; pop rbp; ret
	word->code.size = here - (const unsigned char *)word->code.address;
	if (mark_count)
		errx(1, "%s:%u: %s lacks a then or an until", source, word->name.line, word->name.text);

	pthread_mutex_lock(&words_lock);
	word_count++;
	jitsight_announce(jit, &word->code);
	pthread_mutex_unlock(&words_lock);
}

/* Drops a word and all later ones, so that their memory is used again. */
static void forget(const struct word *first)
{
	pthread_mutex_lock(&words_lock);
	while (words + word_count > first)
		jitsight_retire(jit, words[--word_count].code.address);
	pthread_mutex_unlock(&words_lock);
	here = (unsigned char *)first->code.address;
}

/* A profiler has come: tell it what it has missed. */
static void replay(struct jitsight *handle, void *context)
{
	(void)context;
	pthread_mutex_lock(&words_lock);
	for (size_t i = 0; i < word_count; i++)
		jitsight_announce(handle, &words[i].code);
	pthread_mutex_unlock(&words_lock);
}

static bool read_token(struct token *token)
{
	static unsigned line = 1;
	int next;
	while ((next = getchar()) == ' ' || next == '\t' || next == '\n')
		line += next == '\n';
	*token = (struct token){ .line = line };
	if (ungetc(next, stdin) == EOF || scanf("%31s", token->text) != 1)
		return false;
	for (size_t i = 0; i < word_count; i++)
		token->word = is(token, words[i].name.text) ? &words[i] : token->word;
	return true;
}

static void define(struct word *word)
{
	if (word == words + MAX_WORDS || !read_token(&word->name))
		errx(1, "%s: no name, or no room, for another word", source);
	for (word->length = 0;
	     read_token(&word->body[word->length]) && !is(&word->body[word->length], ";");) {
		if (++word->length == MAX_TOKENS)
			errx(1, "%s:%u: %s is too long", source, word->name.line, word->name.text);
	}
	compile(word);
}

int main(int argc, char **argv)
{
	bool dormant = argc > 1 && strcmp(argv[1], "--dormant") == 0;
	if (argv[1 + dormant] && !freopen(source = argv[1 + dormant], "r", stdin))
		err(1, "%s", source);
	here = mmap(NULL, MAX_WORDS * MAX_WORD_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (here == MAP_FAILED)
		err(1, "mmap");

	// If this fails the handle is NULL, which every call accepts.
	struct jitsight_options options = { sizeof(options), dormant ? JITSIGHT_DORMANT : 0,
					    .replay = replay };
	int status = jitsight_open(&options, &jit);
	if (status < 0)
		warnx("profilers will not see the code: %s", strerror(-status));

	setlinebuf(stdout);
	long stack[STACK_SIZE] = { 0 }, *top = stack;
	for (struct token token; read_token(&token);) {
		if (is(&token, ":"))
			define(&words[word_count]);
		else if (is(&token, "forget") && read_token(&token) && token.word)
			forget(token.word);
		else if (is(&token, "."))
			printf("%ld\n", *top--);
		else if (token.word)
			top = ((long *(*)(long *))token.word->code.address)(top);
		else
			*++top = number(&token);
	}
	jitsight_close(jit);
}
