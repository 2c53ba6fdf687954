/* The main class or script of a command line, whatever options come before it. */
#include "base/vec.h"
#include "os/command_line.h"
#include "unit.h"

static void check(const char *line, enum main_kind kind, size_t index, const char *text, const char *name)
{
	AUTO_FREE char *copy = xstrdup(line);
	AUTO_VEC(char *) words = { 0 };
	for (char *rest = copy, *word; (word = strsep(&rest, " "));)
		vec_push(&words, word);
	struct main_argument found = command_line_find_main(words.items, words.count);
	assert_string_equal(found.text, text);
	assert_int_equal(found.kind, kind);
	assert_int_equal(found.index, index);
	assert_string_equal(main_argument_short_name(&found), name);
}

TEST(java_runs_a_class_a_jar_or_a_module)
{
	check("/opt/jdk/bin/java -Xmx1g -cp a.jar:b.jar com.shop.Main x.jar", MAIN_CLASS, 4, "com.shop.Main",
	      "Main");
	check("java --add-opens a/b=C --class-path=x Main", MAIN_CLASS, 4, "Main", "Main");
	check("java -jar -Dx=y lib/app.jar serve", MAIN_FILE, 3, "lib/app.jar", "app.jar");
	check("java --source 17 Hello.java", MAIN_FILE, 3, "Hello.java", "Hello.java");
	check("java -p mods -m shop/com.shop.Main 80", MAIN_CLASS, 4, "shop/com.shop.Main", "Main");
	check("java --module=shop/com.shop.Main", MAIN_CLASS, 1, "shop/com.shop.Main", "Main");
	check("java @options Main", MAIN_CLASS, 2, "Main", "Main");
	check("java @everything", MAIN_PROGRAM, 0, "java", "java");
}

TEST(python_joins_letters_and_values)
{
	check("python3.11 -X dev -W ignore -u srv/app.py -m x", MAIN_FILE, 6, "srv/app.py", "app.py");
	check("python3.13t -Ximporttime app.py", MAIN_FILE, 2, "app.py", "app.py");
	check("python -um http.server 80", MAIN_MODULE, 2, "http.server", "http.server");
	check("pypy3 -mhttp.server", MAIN_MODULE, 1, "http.server", "http.server");
	check("/bin/python3 -Bc pass app.py", MAIN_PROGRAM, 0, "/bin/python3", "python3");
	check("python3 - app.py", MAIN_PROGRAM, 0, "python3", "python3");
	check("python3 -m", MAIN_PROGRAM, 0, "python3", "python3");
}

TEST(other_launchers_have_options_of_their_own)
{
	check("node -r ts-node/register --import=tsx --inspect src/a.ts", MAIN_FILE, 5, "src/a.ts", "a.ts");
	check("node -e 1 a.js", MAIN_PROGRAM, 0, "node", "node");
	check("node -- -a.js", MAIN_FILE, 2, "-a.js", "-a.js");
	check("bun --smol run --preload a.ts src/b.ts", MAIN_FILE, 5, "src/b.ts", "b.ts");
	check("deno run -A --config deno.json main.ts", MAIN_FILE, 5, "main.ts", "main.ts");
	check("deno eval 1+1", MAIN_PROGRAM, 0, "deno", "deno");
	check("node dist/", MAIN_FILE, 1, "dist/", "dist/");
	check("ruby3.1 -W:no-deprecated -I lib -rjson --yjit bin/rails s", MAIN_FILE, 6, "bin/rails",
	      "rails");
	check("ruby -we sleep", MAIN_PROGRAM, 0, "ruby", "ruby");
	check("dotnet exec --depsfile a.json bin/Shop.dll", MAIN_FILE, 4, "bin/Shop.dll", "Shop.dll");
	check("dotnet build", MAIN_PROGRAM, 0, "dotnet", "dotnet");
	check("luajit-2.1 -jv -O3 hot.lua", MAIN_FILE, 3, "hot.lua", "hot.lua");
	check("php8.2 -d a=b -f index.php", MAIN_FILE, 4, "index.php", "index.php");
}

TEST(any_other_program_is_its_own_name)
{
	check("/usr/bin/javac Main.java", MAIN_PROGRAM, 0, "/usr/bin/javac", "javac");
	check("node_exporter x", MAIN_PROGRAM, 0, "node_exporter", "node_exporter");
	check("", MAIN_PROGRAM, 0, "", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(java_runs_a_class_a_jar_or_a_module),
		cmocka_unit_test(python_joins_letters_and_values),
		cmocka_unit_test(other_launchers_have_options_of_their_own),
		cmocka_unit_test(any_other_program_is_its_own_name),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
