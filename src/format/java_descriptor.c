#include "format/java_descriptor.h"

#include "base/text.h"

enum { MAX_DIMENSIONS = 255 };

static char primitive_letter(const char *type)
{
	static const char letters[] = "BCDFIJSZ";
	static const char *const names[] = { "byte", "char", "double", "float",
					     "int",  "long", "short",  "boolean" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strcmp(type, names[i]) == 0)
			return letters[i];
	}
	return 0;
}

static bool is_class_name(const char *name)
{
	return *name && *name != '.' && !text_ends_with(name, ".") && !strstr(name, "..") &&
	       !strpbrk(name, ";[/()");
}

bool java_put_type(struct buffer *out, const char *type)
{
	AUTO_FREE char *element = xstrdup(type);
	size_t dimensions = 0;
	for (; dimensions < MAX_DIMENSIONS && text_ends_with(element, "[]"); dimensions++)
		element[strlen(element) - 2] = '\0';
	if (!is_class_name(element))
		return false;

	for (; dimensions; dimensions--)
		buffer_u8(out, '[');
	char letter = primitive_letter(element);
	for (char *dot = element; (dot = strchr(dot, '.'));)
		*dot = '/';
	if (letter)
		buffer_u8(out, letter);
	else
		buffer_printf(out, "L%s;", element);
	return true;
}

/*
 * A signature leaves out "java.lang.", so a bare name is of that package or of the unnamed one. Only a class
 * of the unnamed package can refer to another there, and then this list decides.
 */
static bool is_in_java_lang(const char *type, const char *user)
{
	static const char *const usual[] = {
		"Appendable",	 "AutoCloseable", "Boolean",
		"Byte",		 "CharSequence",  "Character",
		"Class",	 "ClassLoader",	  "Comparable",
		"Double",	 "Enum",	  "Error",
		"Exception",	 "Float",	  "Integer",
		"Iterable",	 "Long",	  "Number",
		"Object",	 "Runnable",	  "RuntimeException",
		"Short",	 "String",	  "StringBuffer",
		"StringBuilder", "Thread",	  "ThreadLocal",
		"Throwable",	 "Void",
	};

	if (*type < 'A' || *type > 'Z' || strchr(type, '.'))
		return false;
	size_t length = strcspn(type, "$[");
	for (size_t i = 0; i < ARRAY_SIZE(usual); i++) {
		if (strlen(usual[i]) == length && text_after(type, usual[i]))
			return true;
	}
	return strchr(user, '.');
}

static bool put_parameters(struct buffer *out, const char *class, const char *signature)
{
	const char *end = strchr(signature, ')');
	if (*signature != '(' || !end)
		return false;
	AUTO_FREE char *list = xstrndup(signature + 1, (size_t)(end - signature - 1));
	for (char *rest = *list ? list : NULL, *type; (type = strsep(&rest, ","));) {
		type += *type == ' ';
		AUTO_FREE char *full =
			xasprintf("%s%s", is_in_java_lang(type, class) ? "java.lang." : "", type);
		if (!java_put_type(out, full))
			return false;
	}
	return true;
}

char *java_method_descriptor(const char *class, const char *method, const char *signature)
{
	AUTO_BUFFER parameters = { 0 };
	bool is_known = put_parameters(&parameters, class, signature);
	bool is_initializer = strcmp(method, "<init>") == 0 || strcmp(method, "<clinit>") == 0;
	return xasprintf("(%s)%s", is_known ? buffer_text(&parameters) : JAVA_UNKNOWN_TYPE,
			 is_initializer ? "V" : JAVA_UNKNOWN_TYPE);
}
