/*
 * Usage: scripts/layout python PREFIX/include/python3.N
 *
 * The headers of a free-threaded build give the same column, but for one row that only they answer.
 */
#define Py_BUILD_CORE
#define NDEBUG
#include <Python.h>
#include <frameobject.h>

#define MINOR PY_MINOR_VERSION

#include <internal/pycore_pystate.h>
#if MINOR >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if MINOR >= 10
#include <internal/pycore_moduleobject.h>
#endif
#if MINOR >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#endif
#if MINOR >= 14
#include <internal/pycore_interpframe.h>
#endif

#include "layout.h"

#define FIELD(name, type, member) ROW(name, offsetof(type, member))
#define NONE(name) ROW_TEXT(name, "NONE")
#define ASK(name, member) ROW_TEXT(name, "ASK(%zu)", offsetof(_Py_DebugOffsets, member) / sizeof(uint64_t))

/* The table has these as a build with the GIL has them. */
#define GROWTH ((long)sizeof(PyObject) - 16)
#define GROWN(name, type, member) ROW(name, offsetof(type, member) - GROWTH)

/* What the reader takes for granted in every version. */
#define IN_GIL(member) \
	(offsetof(struct _gil_runtime_state, member) - offsetof(struct _gil_runtime_state, last_holder))
_Static_assert(offsetof(struct _gil_runtime_state, last_holder) == (GROWTH ? 16 : 8), "see gil.c");
_Static_assert(IN_GIL(locked) == 8 && IN_GIL(cond) == 24, "see gil.c");
_Static_assert(sizeof(_Py_CODEUNIT) == 2, "see lines.c");
#if MINOR >= 11
_Static_assert(PY_CODE_LOCATION_INFO_ONE_LINE0 == 10 && PY_CODE_LOCATION_INFO_NONE == 15, "see lines.c");
_Static_assert(DICT_KEYS_GENERAL == 0 && sizeof(PyDictKeyEntry) == 24, "see dicts.c");
#endif

#if MINOR >= 13
static void print_described_rows(void)
{
	ASK(free_threaded, free_threaded);
	ASK(first_interpreter, runtime_state.interpreters_head);
	ASK(interpreter_next, interpreter_state.next);
	ASK(first_thread, interpreter_state.threads_head);
	ASK(interpreter_modules, interpreter_state.imports_modules);
	NONE(runtime_gil);
	ASK(interpreter_gil, interpreter_state.ceval_gil);

	ASK(thread_next, thread_state.next);
	ASK(thread_tid, thread_state.native_thread_id);
	ASK(thread_ident, thread_state.thread_id);
	ASK(thread_frame, thread_state.current_frame);

	ASK(frame_previous, interpreter_frame.previous);
	ASK(frame_code, interpreter_frame.executable);
	ASK(frame_instruction, interpreter_frame.instr_ptr);
	ASK(frame_owner, interpreter_frame.owner);

	ASK(code_file, code_object.filename);
	ASK(code_name, code_object.qualname);
	ASK(code_lines, code_object.linetable);
	ASK(code_first_line, code_object.firstlineno);
	ASK(code_bytecode, code_object.co_code_adaptive);

	ASK(object_type, pyobject.ob_type);
	ASK(object_size, pyobject.size);
	ASK(type_name, type_object.tp_name);
	ASK(bytes_size, bytes_object.ob_size);
	ASK(bytes_data, bytes_object.ob_sval);
	ASK(string_state, unicode_object.state);
	ASK(string_length, unicode_object.length);
	ASK(string_ascii_data, unicode_object.asciiobject_size);

	NONE(size_of_type);
	NONE(size_of_code);
}
#else
static void print_described_rows(void)
{
	ROW(free_threaded, 0);
	FIELD(first_interpreter, _PyRuntimeState, interpreters.head);
	FIELD(interpreter_next, PyInterpreterState, next);
	FIELD(thread_next, PyThreadState, next);
	FIELD(thread_ident, PyThreadState, thread_id);
	FIELD(code_file, PyCodeObject, co_filename);
	FIELD(code_first_line, PyCodeObject, co_firstlineno);

#if MINOR >= 12
	FIELD(interpreter_modules, PyInterpreterState, imports.modules);
	NONE(runtime_gil);
	FIELD(interpreter_gil, PyInterpreterState, ceval.gil);
#else
	FIELD(interpreter_modules, PyInterpreterState, modules);
	FIELD(runtime_gil, _PyRuntimeState, ceval.gil);
	NONE(interpreter_gil);
#endif

#if MINOR >= 11
	FIELD(first_thread, PyInterpreterState, threads.head);
	FIELD(thread_tid, PyThreadState, native_thread_id);
	NONE(thread_frame);
	FIELD(frame_previous, _PyInterpreterFrame, previous);
	FIELD(frame_code, _PyInterpreterFrame, f_code);
	FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
	FIELD(frame_owner, _PyInterpreterFrame, owner);
	FIELD(code_name, PyCodeObject, co_qualname);
	FIELD(code_bytecode, PyCodeObject, co_code_adaptive);
	FIELD(size_of_code, PyCodeObject, co_code_adaptive);
#else
	FIELD(first_thread, PyInterpreterState, tstate_head);
	NONE(thread_tid);
	FIELD(thread_frame, PyThreadState, frame);
	FIELD(frame_previous, PyFrameObject, f_back);
	FIELD(frame_code, PyFrameObject, f_code);
	FIELD(frame_instruction, PyFrameObject, f_lasti);
	NONE(frame_owner);
	FIELD(code_name, PyCodeObject, co_name);
	NONE(code_bytecode);
	ROW(size_of_code, sizeof(PyCodeObject));
#endif

#if MINOR >= 10
	FIELD(code_lines, PyCodeObject, co_linetable);
#else
	FIELD(code_lines, PyCodeObject, co_lnotab);
#endif

	FIELD(object_type, PyObject, ob_type);
	ROW(object_size, sizeof(PyObject));
	FIELD(type_name, PyTypeObject, tp_name);
	FIELD(bytes_size, PyVarObject, ob_size);
	FIELD(bytes_data, PyBytesObject, ob_sval);
	FIELD(string_state, PyASCIIObject, state);
	FIELD(string_length, PyASCIIObject, length);
	ROW(string_ascii_data, sizeof(PyASCIIObject));
	ROW(size_of_type, sizeof(PyHeapTypeObject));
}
#endif

static void print_call_rows(void)
{
#if MINOR == 11 || MINOR == 12
	FIELD(thread_cframe, PyThreadState, cframe);
	FIELD(cframe_frame, _PyCFrame, current_frame);
	FIELD(cframe_previous, _PyCFrame, previous);
#else
	NONE(thread_cframe);
	NONE(cframe_frame);
	NONE(cframe_previous);
#endif

#if MINOR >= 14
	ROW(entry_owner, FRAME_OWNED_BY_INTERPRETER);
	ASK(code_copies, code_object.co_tlbc);
	ASK(frame_copy_index, interpreter_frame.tlbc_index);
#else
#if MINOR >= 12
	ROW(entry_owner, FRAME_OWNED_BY_CSTACK);
#else
	NONE(entry_owner);
#endif
	NONE(code_copies);
	NONE(frame_copy_index);
#endif

#if MINOR >= 15
	ASK(thread_base_frame, thread_state.base_frame);
#else
	NONE(thread_base_frame);
#endif
	ROW_TEXT(line_format, "%s", MINOR >= 11 ? "SPANS" : MINOR == 10 ? "RANGES" : "STEPS");
}

/* Before 3.11 the layout of a dict's keys is in no header, and before 3.10 neither is a module's. */
static void print_dict_rows(void)
{
	GROWN(dict_keys, PyDictObject, ma_keys);
	GROWN(dict_values, PyDictObject, ma_values);
	GROWN(type_size, PyTypeObject, tp_basicsize);
#if MINOR >= 10
	GROWN(module_dict, PyModuleObject, md_dict);
#endif

#if MINOR >= 11
	GROWN(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
	NONE(type_dict_offset);
	NONE(keys_size);
	FIELD(keys_log_index_size, PyDictKeysObject, dk_log2_index_bytes);
	FIELD(keys_kind, PyDictKeysObject, dk_kind);
	FIELD(keys_entry_count, PyDictKeysObject, dk_nentries);
	FIELD(keys_index, PyDictKeysObject, dk_indices);
	FIELD(values_items, PyDictValues, values);
#else
	NONE(type_shared_keys);
	FIELD(type_dict_offset, PyTypeObject, tp_dictoffset);
	NONE(keys_log_index_size);
	NONE(keys_kind);
	ROW(values_items, 0);
#endif

#if MINOR >= 13
	ROW(instance_dict, MANAGED_DICT_OFFSET - GROWTH);
	NONE(instance_values);
#elif MINOR == 12
	ROW(instance_dict, (long)_PyObject_DictOrValuesPointer(NULL));
	ROW(instance_values, (long)_PyObject_DictOrValuesPointer(NULL));
#elif MINOR == 11
	ROW(instance_dict, MANAGED_DICT_OFFSET);
	ROW(instance_values, (long)_PyObject_ValuesPointer(NULL));
#else
	NONE(instance_dict);
	NONE(instance_values);
#endif
}

static void print_string_rows(void)
{
	PyASCIIObject string = { .state = { .kind = 1 } };
	uint32_t state;
	memcpy(&state, &string.state, sizeof(state));
	ROW(string_wide_extra, sizeof(PyCompactUnicodeObject) - sizeof(PyASCIIObject));
	if (GROWTH)
		ROW(free_threaded_kind, __builtin_ctz(state));
	else
		ROW(string_kind, __builtin_ctz(state));
	if (MINOR < 13)
		NONE(free_threaded_kind);
}

#if MINOR <= 10
#define OLD FIELD
#else
#define OLD(name, type, member) NONE(name)
#endif

static void print_frame_object_rows(void)
{
	OLD(frame_generator, PyFrameObject, f_gen);
	OLD(frame_locals, PyFrameObject, f_localsplus);
	OLD(frame_stack, PyFrameObject, f_valuestack);
	OLD(code_flags, PyCodeObject, co_flags);
	OLD(code_stack_size, PyCodeObject, co_stacksize);
	OLD(function_code, PyFunctionObject, func_code);
	OLD(function_name, PyFunctionObject, func_qualname);
	OLD(generator_name, PyGenObject, gi_qualname);
	OLD(type_flags, PyTypeObject, tp_flags);
	OLD(type_dict, PyTypeObject, tp_dict);
	OLD(type_mro, PyTypeObject, tp_mro);
	OLD(tuple_items, PyTupleObject, ob_item);

	OLD(runtime_started, _PyRuntimeState, core_initialized);
	OLD(main_interpreter, _PyRuntimeState, interpreters.main);
	OLD(thread_interpreter, PyThreadState, interp);
	OLD(interpreter_loop, PyInterpreterState, eval_frame);
#if MINOR <= 10
	ROW(size_of_frame, sizeof(PyFrameObject));
#else
	NONE(size_of_frame);
#endif
}

int main(void)
{
	ROW(version_major, PY_MAJOR_VERSION);
	ROW(version_minor, PY_MINOR_VERSION);
	print_described_rows();
	print_call_rows();
	print_dict_rows();
	print_string_rows();
	print_frame_object_rows();
	return 0;
}
