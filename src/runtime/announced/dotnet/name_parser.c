#include "runtime/announced/dotnet/name_parser.h"

#include "base/buffer.h"
#include "base/text.h"

static struct tier tier_of(const char *mark)
{
	static const struct {
		const char *prefix;
		enum code_kind kind;
	} kinds[] = {
		{ "InstrumentedTierOptimized", CODE_MIDTIER },
		{ "PreJ", CODE_MIDTIER },
		{ "Instrumented", CODE_BASELINE },
		{ "QuickJitted", CODE_BASELINE },
		{ "MinOpt", CODE_BASELINE },
		{ "Optimized", CODE_OPTIMIZED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (text_after(mark, kinds[i].prefix))
			return tier_make(kinds[i].kind, i == 0 ? "InstrumentedOptimized" : mark);
	}
	return tier_make(CODE_GENERATED, mark);
}

/* stub Allocate<FixupPrecode>, or with a serial number: stub<12> Allocate<FixupPrecode> */
static struct parsed_name stub(const char *text)
{
	const char *space = strchr(text, ' ');
	bool is_stub = (text_after(text, "stub ") || text_after(text, "stub<")) && space &&
		       text_ends_with(text, ">");
	return is_stub ? name_parser_stub(space + 1) : (struct parsed_name){ 0 };
}

/* "(int32, Space.Type[])" for "(int32,class [Assembly]Space.Type[])". Types move between assemblies. */
static char *signature_of(const char *parameters, const char *end)
{
	struct buffer text = { 0 };
	for (const char *at = parameters; at <= end; at++) {
		const char *type = text_after(at, "class ") ?: text_after(at, "valuetype ");
		if (type && strchr("(,< ", at[-1])) {
			const char *assembly_end = *type == '[' ? strchr(type, ']') : NULL;
			at = assembly_end ?: type - 1;
			continue;
		}
		buffer_u8(&text, *at);
		if (*at == ',' && !strchr(" ,]", at[1]))
			buffer_u8(&text, ' ');
	}
	return buffer_text(&text);
}

/* instance int32 [Assembly] Space.Class::Method(int32)[OptimizedTier1] */
struct parsed_name dotnet_parse_name(char *text, const char *file)
{
	char *colons = strstr(text, "::"), *parameters = colons ? strchr(colons, '(') : NULL, *type = NULL;
	for (char *at = text; parameters && (at = strstr(at, "] ")) && at < colons; at++)
		type = at + 2;
	if (!type || !strstr(text, " ["))
		return stub(text);

	char *mark = strrchr(parameters, ')');
	AUTO_FREE char *signature = mark ? signature_of(parameters, mark) : NULL;
	struct tier tier = { CODE_GENERATED };
	if (mark && mark[1] == '[') {
		mark[strcspn(mark, "]")] = '\0';
		tier = tier_of(mark + 2);
	}
	*colons = *parameters = '\0';
	AUTO_FREE char *name = xasprintf("%s.%s", type, colons + 2);
	if (text_after(colons + 2, "IL_STUB_"))
		return name_parser_stub(colons + 2);

	// Only dynamic methods are freed, and those that went before an attach were never listed.
	return (struct parsed_name){ function_create_with_signature(name, signature, file, 0, NULL), tier,
				     strcmp(type, "dynamicClass") == 0 };
}
