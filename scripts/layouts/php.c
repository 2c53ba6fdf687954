/* Run: scripts/layout php $(php-config --includes) */
#define _GNU_SOURCE
#include "php.h"

#include "Optimizer/zend_call_graph.h"
#include "Optimizer/zend_func_info.h"
#include "layout.h"
#include "zend_generators.h"

int main(void)
{
	ROW(version_major, PHP_MAJOR_VERSION);
	ROW(version_minor, PHP_MINOR_VERSION);
	ROW(api_number, ZEND_MODULE_API_NO);
	ROW(table_buckets, offsetof(HashTable, arData));
	ROW(table_count, offsetof(HashTable, nNumOfElements));
	ROW(module_api_number, offsetof(zend_module_entry, zend_api));
	ROW(module_is_debug, offsetof(zend_module_entry, zend_debug));
	ROW(module_is_thread_safe, offsetof(zend_module_entry, zts));

	ROW(globals_frame, offsetof(zend_executor_globals, current_execute_data));
	ROW(frame_op, offsetof(zend_execute_data, opline));
	ROW(frame_function, offsetof(zend_execute_data, func));
	ROW(frame_previous, offsetof(zend_execute_data, prev_execute_data));
	ROW(frame_generator, offsetof(zend_execute_data, return_value));
	ROW(frame_flags, offsetof(zend_execute_data, This.u1.type_info));
	ROW(flag_entry, ZEND_CALL_TOP);
	ROW(flag_generator, ZEND_CALL_GENERATOR);

	ROW(generator_frame, offsetof(zend_generator, execute_data));
	ROW(generator_delegate, offsetof(zend_generator, node.parent));
	ROW(placeholder_generator, offsetof(zend_execute_data, This.value.obj));
	ROW(generator_flags, offsetof(zend_generator, flags));
	ROW(flag_running, ZEND_GENERATOR_CURRENTLY_RUNNING);

	ROW(function_type, offsetof(zend_function, type));
	ROW(type_internal, ZEND_INTERNAL_FUNCTION);
	ROW(type_user, ZEND_USER_FUNCTION);
	ROW(type_eval, ZEND_EVAL_CODE);
	ROW(function_name, offsetof(zend_function, common.function_name));
	ROW(function_class, offsetof(zend_function, common.scope));
	ROW(function_handler, offsetof(zend_internal_function, handler));
	ROW(function_file, offsetof(zend_op_array, filename));
	ROW(function_line, offsetof(zend_op_array, line_start));
	ROW(function_ops, offsetof(zend_op_array, opcodes));
	ROW(function_op_count, offsetof(zend_op_array, last));
	ROW(class_name, offsetof(zend_class_entry, name));
	ROW(string_type, offsetof(zend_string, gc.u.type_info));
	ROW(string_flags, GC_FLAGS_MASK);
	ROW(type_string, IS_STRING);
	ROW(string_length, offsetof(zend_string, len));
	ROW(string_text, offsetof(zend_string, val));

	ROW(op_size, sizeof(zend_op));
	ROW(op_line, offsetof(zend_op, lineno));
	ROW(op_code, offsetof(zend_op, opcode));
	ROW(op_extended_value, offsetof(zend_op, extended_value));
	ROW(code_yield_from, ZEND_YIELD_FROM);
#ifdef ZEND_FRAMELESS_ICALL_0
	ROW(code_frameless, ZEND_FRAMELESS_ICALL_0);
	ROW(frameless_code_count, ZEND_FRAMELESS_ICALL_3 - ZEND_FRAMELESS_ICALL_0 + 1);
#else
	ROW(code_frameless, 0);
	ROW(frameless_code_count, 0);
#endif

	ROW(function_extensions, offsetof(zend_op_array, reserved));
	ROW(info_flags, offsetof(zend_func_info, flags));
	ROW(flag_traced, ZEND_FUNC_JIT_ON_HOT_TRACE);
}
