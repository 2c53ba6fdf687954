/* The names that runtimes announce, most of which no Debian package can be made to write. */
#include "runtime/common/name_parser.h"
#include "runtime/vm/hotspot/signature.h"
#include "unit.h"

static void check(const char *announced, const char *name, enum code_kind kind)
{
	SCOPED(code) code = name_parser_make_code(announced, NULL, 0x1000, 16);
	assert_string_equal(code->function->name, name);
	assert_int_equal(code->tier.kind, kind);
}

TEST(dotnet_names_lose_signature_and_tier)
{
	check("int32 [Hot] Demo.Hot::fib(int32)[OptimizedTier1]", "Demo.Hot.fib", CODE_OPTIMIZED);
	check("instance void [Hot] Demo.Hot::.ctor()[QuickJitted]", "Demo.Hot..ctor", CODE_BASELINE);
	check("int32 [Hot] Hot::fib(int32)", "Hot.fib", CODE_GENERATED);
	check("instance class [System.Runtime]System.String [Lib] Box`1[System.Int32]::Show(class "
	      "[A]B)[PreJIT]",
	      "Box`1[System.Int32].Show", CODE_MIDTIER);
	check("stub<12> Allocate<FixupPrecode>", "[stub Allocate<FixupPrecode>]", CODE_STUB);
}

static void check_signature(const char *announced, const char *signature)
{
	SCOPED(code) code = name_parser_make_code(announced, NULL, 0x1000, 16);
	assert_string_equal(code->function->signature, signature);
}

TEST(overloads_keep_their_parameters)
{
	check_signature("void [A] T::f()[QuickJitted]", "()");
	check_signature(
		"void [A] T::f(int32[,],class [Lib]Map`2<valuetype [Lib]Key,string>,class T&)[PreJIT]",
		"(int32[,], Map`2<Key, string>, T&)");
	check_signature("void [A] T::f(class [", "");
	check_signature("long App.parse(java.lang.String, java.lang.ref.Reference, int[])",
			"(String, java.lang.ref.Reference, int[])");
}

/* A JVM's perf map and its memory must give one signature. */
TEST(java_descriptors_read_as_in_source)
{
	static const char *const cases[][2] = {
		{ "(Ljava/lang/String;Ljava/lang/ref/Reference;[I)J",
		  "(String, java.lang.ref.Reference, int[])" },
		{ "(Z[[La/B$C;)V", "(boolean, a.B$C[][])" },
		{ "()V", "()" },
		{ "(Lcut", "(cut)" },
		{ "([", "(?[])" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *parameters = hotspot_parameters(cases[i][0]);
		assert_string_equal(parameters, cases[i][1]);
	}
}

TEST(v8_names_lose_their_place_with_or_without_a_column)
{
	check("JS:*fib /app/hot.js:29:13", "fib", CODE_OPTIMIZED);
	check("JS:o*fib /app/hot.js:29:13", "fib", CODE_OPTIMIZED);
	check("JS:o+'fib /app/hot.js:29:13", "fib", CODE_MIDTIER);
	check("JS:open /app/hot.js:29:13", "open", CODE_GENERATED);
	check("LazyCompile:*fib /app/hot.js:29", "fib", CODE_OPTIMIZED);
	check("LazyCompile:~ /app/hot.js:29", "(anonymous) hot.js:29", CODE_INTERPRETED);
}

TEST(bun_names_lose_their_hash)
{
	check("JSC-FTL: fib#BJ8lq9", "fib", CODE_OPTIMIZED);
	check("JSC-DFG: #secret#A40DbG", "#secret", CODE_MIDTIER);
	check("JSC-Baseline: #DXJKsw", "(anonymous) #DXJKsw", CODE_BASELINE);
	check("JSC-Baseline: /app/main.ts#BVucLH", "(anonymous) main.ts:1", CODE_BASELINE);
	check("DFG: fib#<no-hash>", "fib", CODE_MIDTIER);
	check("JSC-WasmOMG: .wasm-function[7]#BkYP8P", "[wasm 7]", CODE_OPTIMIZED);
	check("JSC-YarrJIT: /a\\/b/gi", "[regexp /a\\/b/]", CODE_STUB);
	check("JSC-InlineCache: GetById", "[stub GetById]", CODE_STUB);
	check("JSC-FTLThunk: unspecified", "[stub FTLThunk]", CODE_STUB);
}

TEST(julia_names_lose_their_serial)
{
	check("julia_mul_add!_38", "mul_add!", CODE_OPTIMIZED);
	check("jfptr_fib_39", "[stub jfptr_fib]", CODE_STUB);
}

TEST(php_names_lose_their_trace)
{
	check("TRACE-4$Cart::total$27", "Cart::total", CODE_OPTIMIZED);
	check("JIT$fib", "fib", CODE_OPTIMIZED);
	check("JIT$$leave_throw", "[stub leave_throw]", CODE_STUB);
}

TEST(mono_wrappers_are_stubs_unless_the_user_wrote_them)
{
	check("Demo.Hot:fib (int,string)", "Demo.Hot.fib", CODE_GENERATED);
	check("(wrapper managed-to-native) Demo.Hot:clock ()", "[stub Demo.Hot.clock]", CODE_STUB);
	check("(wrapper dynamic-method) object:rule (int)", "object.rule", CODE_GENERATED);
}

TEST(the_names_of_other_jits_stay_whole)
{
	static const char *const names[] = {
		"julia_set",
		"julia_set_z",
		"julia__1",
		"stub",
		"stub for calls",
		"TRACE-1",
		"TRACE-$",
		"JIT",
		"space::run(int)",
		"query.sql:12 (scan)",
		"filter: rows (hot)",
		"] ::(",
		"(wrapper ",
	};
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		check(names[i], names[i], CODE_GENERATED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(dotnet_names_lose_signature_and_tier),
		cmocka_unit_test(overloads_keep_their_parameters),
		cmocka_unit_test(java_descriptors_read_as_in_source),
		cmocka_unit_test(v8_names_lose_their_place_with_or_without_a_column),
		cmocka_unit_test(bun_names_lose_their_hash),
		cmocka_unit_test(julia_names_lose_their_serial),
		cmocka_unit_test(php_names_lose_their_trace),
		cmocka_unit_test(mono_wrappers_are_stubs_unless_the_user_wrote_them),
		cmocka_unit_test(the_names_of_other_jits_stay_whole),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
