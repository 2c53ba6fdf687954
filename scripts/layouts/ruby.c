/*
 * Give it Ruby's two include folders, and its source folder after a build, which makes id.h. Ruby 3.1 and 3.2
 * install their internal headers in one file, which serves instead: -includeFOLDER/rb_mjit_min_header-*.h.
 */
#if __has_include("vm_core.h")
#include "vm_core.h"

#include "internal/class.h"
#include "method.h"
#endif
#include "layout.h"
#include "ruby/version.h"

#define SINCE(major, minor) (RUBY_API_VERSION_CODE >= (major)*10000 + (minor)*100)
#define BODY(member) offsetof(struct rb_iseq_constant_body, member)
#define CLASS(member) (sizeof(struct RClass) + offsetof(rb_classext_t, member))

int main(void)
{
	ROW(version_major, RUBY_API_VERSION_MAJOR);
	ROW(version_minor, RUBY_API_VERSION_MINOR);

	ROW(vm_ractors, offsetof(rb_vm_t, ractor.set));
	ROW(vm_main_ractor, offsetof(rb_vm_t, ractor.main_ractor));
	ROW(vm_main_thread, offsetof(rb_vm_t, ractor.main_thread));
	ROW(thread_ractor, offsetof(rb_thread_t, ractor));
	ROW(thread_vm, offsetof(rb_thread_t, vm));
	ROW(thread_context, offsetof(rb_thread_t, ec));
	ROW(context_thread, offsetof(rb_execution_context_t, thread_ptr));
#if SINCE(3, 2)
	ROW(thread_ready_link, offsetof(rb_thread_t, sched.node.readyq));
	ROW(thread_native, offsetof(rb_thread_t, nt));
	ROW(thread_tid, offsetof(struct rb_native_thread, tid));
#else
	ROW(thread_ready_link, offsetof(rb_thread_t, native_thread_data.node.gvl));
	ROW(thread_native, 0);
	ROW(thread_tid, offsetof(rb_thread_t, tid));
#endif

	ROW(frame_size, sizeof(rb_control_frame_t));
	ROW(frame_jit_return, offsetof(rb_control_frame_t, jit_return));

	ROW(iseq_body, offsetof(rb_iseq_t, body));
	ROW(body_size, BODY(iseq_size));
	ROW(body_bytecode, BODY(iseq_encoded));
	ROW(body_path, BODY(location.pathobj));
	ROW(body_base_label, BODY(location.base_label));
	ROW(body_label, BODY(location.label));
	ROW(body_first_line, BODY(location.first_lineno));
	ROW(body_lines, BODY(insns_info));
	ROW(tagged_first_line, sizeof((rb_iseq_location_t){ 0 }.first_lineno) == sizeof(VALUE));

	ROW(entry_definition, offsetof(rb_method_entry_t, def));
	ROW(entry_owner, offsetof(rb_method_entry_t, owner));
	ROW(definition_code, offsetof(rb_method_definition_t, body));
	ROW(definition_id, offsetof(rb_method_definition_t, original_id));
	ROW(definition_serial, offsetof(rb_method_definition_t, method_serial));
	ROW(svar_entry, offsetof(struct vm_svar, cref_or_me));
	ROW(last_operator_id, tLAST_OP_ID);
	ROW(fixed_slots, !SINCE(3, 2));

	ROW(singleton_flag, RUBY_FL_SINGLETON);
#if SINCE(3, 3)
	ROW_TEXT(class_style, "RUBY_FIELDS");
	ROW(class_name, CLASS(classpath));
	ROW(class_attached, CLASS(as.singleton_class.attached_object));
#else
	ROW_TEXT(class_style, "%s", SINCE(3, 2) ? "RUBY_IVAR_SHAPES" : "RUBY_IVAR_TABLE");
	ROW(class_name, 0);
	ROW(class_attached, 0);
#endif
}
