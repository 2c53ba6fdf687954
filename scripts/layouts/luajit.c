/* Give it the src folder of LuaJIT's sources, which need not be built. The rows are those of x86-64. */
#include "layout.h"
#include "lj_debug.h"
#include "lj_frame.h"
#include "lj_jit.h"

int main(void)
{
	ROW(version_gc64, LJ_GC64);

	ROW(POINTER_BITS, __builtin_popcountll(LJ_GCVMASK));
	ROW(OBJECT_TYPE, offsetof(GChead, gct));
	ROW(TYPE_STRING, ~LJ_TSTR);
	ROW(TYPE_THREAD, ~LJ_TTHREAD);
	ROW(TYPE_PROTO, ~LJ_TPROTO);
	ROW(TYPE_FUNCTION, ~LJ_TFUNC);
	ROW(TYPE_TRACE, ~LJ_TTRACE);
	ROW(TYPE_TABLE, ~LJ_TTAB);

	ROW(STRING_ID, offsetof(GCstr, sid));
	ROW(STRING_LENGTH, offsetof(GCstr, len));
	ROW(STRING_SIZE, sizeof(GCstr));
	ROW(TABLE_NODES, offsetof(GCtab, node));
	ROW(TABLE_MASK, offsetof(GCtab, hmask));
	ROW(NODE_VALUE, offsetof(Node, val));
	ROW(NODE_KEY, offsetof(Node, key));
	ROW(NODE_SIZE, sizeof(Node));

	ROW(CLOSURE_KIND, offsetof(GCfuncC, ffid));
	ROW(CLOSURE_BYTECODE, offsetof(GCfuncC, pc));
	ROW(CLOSURE_C_FUNCTION, offsetof(GCfuncC, f));
	ROW(KIND_LUA, FF_LUA);

	ROW(PROTO_PARAMETERS, offsetof(GCproto, numparams));
	ROW(PROTO_INSTRUCTIONS, offsetof(GCproto, sizebc));
	ROW(PROTO_CONSTANTS, offsetof(GCproto, k));
	ROW(PROTO_WHOLE_SIZE, offsetof(GCproto, sizept));
	ROW(PROTO_FLAGS, offsetof(GCproto, flags));
	ROW(PROTO_CHUNK_NAME, offsetof(GCproto, chunkname));
	ROW(PROTO_FIRST_LINE, offsetof(GCproto, firstline));
	ROW(PROTO_LINE_COUNT, offsetof(GCproto, numline));
	ROW(PROTO_LINES, offsetof(GCproto, lineinfo));
	ROW(PROTO_UPVALUE_NAMES, offsetof(GCproto, uvinfo));
	ROW(PROTO_VARIABLES, offsetof(GCproto, varinfo));
	ROW(PROTO_SIZE, sizeof(GCproto));
	ROW(PROTO_ONE_CLOSURE, PROTO_CLCOUNT);
	ROW(HIDDEN_VARIABLES, VARNAME__MAX);

	ROW(THREAD_GLOBAL, offsetof(lua_State, glref));
	ROW(THREAD_BASE, offsetof(lua_State, base));
	ROW(THREAD_STACK, offsetof(lua_State, stack));
	ROW(THREAD_STACK_SLOTS, offsetof(lua_State, stacksize));
	ROW(THREAD_GLOBALS, offsetof(lua_State, env));
	ROW(THREAD_C_FRAME, offsetof(lua_State, cframe));
	ROW(GLOBAL_STATE, offsetof(global_State, vmstate));
	ROW(GLOBAL_REGISTRY, offsetof(global_State, registrytv));
	ROW(STATE_INTERPRETER, ~LJ_VMST_INTERP);
	ROW(STATE_COLLECTOR, ~LJ_VMST_GC);
	ROW(STATE_EXIT, ~LJ_VMST_EXIT);
	ROW(STATE_RECORDER, ~LJ_VMST_RECORD);
	ROW(STATE_ASSEMBLER, ~LJ_VMST_ASM);

	ROW(C_FRAME_RESULTS, CFRAME_OFS_NRES);
	ROW(C_FRAME_THREAD, CFRAME_OFS_L);
	ROW(C_FRAME_PC, CFRAME_OFS_PC);
	ROW(C_FRAME_PREVIOUS, CFRAME_OFS_PREV);
	ROW(C_FRAME_SIZE, CFRAME_SIZE);
	ROW(C_FRAME_SIZE_IN_TRACE, CFRAME_SIZE_JIT);
	ROW(C_FRAME_FLAGS, ~CFRAME_RAWMASK);

	ROW(LINK_KIND, FRAME_TYPE);
	ROW(LINK_WHOLE_KIND, FRAME_TYPEP);
	ROW(LINK_LUA, FRAME_LUA);
	ROW(LINK_C, FRAME_C);
	ROW(LINK_CONTINUATION, FRAME_CONT);
	ROW(LINK_VARARG, FRAME_VARG);
	ROW(CONTINUES_CALLBACK, LJ_CONT_FFI_CALLBACK);

	ROW(OP_LAST_TEST, BC_ISF);
	ROW(OP_UGET, BC_UGET);
	ROW(OP_USETV, BC_USETV);
	ROW(OP_FNEW, BC_FNEW);
	ROW(OP_GGET, BC_GGET);
	ROW(OP_GSET, BC_GSET);
	ROW(OP_TGETS, BC_TGETS);
	ROW(OP_TSETS, BC_TSETS);
	ROW(OP_CALLM, BC_CALLM);
	ROW(OP_ITERC, BC_ITERC);
	ROW(OP_RETM, BC_RETM);
	ROW(OP_FORI, BC_FORI);
	ROW(OP_JFORI, BC_JFORI);
	ROW(OP_JMP, BC_JMP);
	ROW(JUMP_BIAS, BCBIAS_J);

	ROW(TRACE_SNAPSHOT_COUNT, offsetof(GCtrace, nsnap));
	ROW(TRACE_IR_END, offsetof(GCtrace, nins));
	ROW(TRACE_IR, offsetof(GCtrace, ir));
	ROW(TRACE_IR_START, offsetof(GCtrace, nk));
	ROW(TRACE_ENTRY_COUNT, offsetof(GCtrace, nsnapmap));
	ROW(TRACE_SNAPSHOTS, offsetof(GCtrace, snap));
	ROW(TRACE_ENTRIES, offsetof(GCtrace, snapmap));
	ROW(TRACE_CODE_SIZE, offsetof(GCtrace, szmcode));
	ROW(TRACE_CODE, offsetof(GCtrace, mcode));
	ROW(TRACE_LOOP, offsetof(GCtrace, mcloop));
	ROW(TRACE_STACK_SIZE, offsetof(GCtrace, spadjust));
	ROW(TRACE_NUMBER, offsetof(GCtrace, traceno));
	ROW(SNAPSHOT_FIRST_ENTRY, offsetof(SnapShot, mapofs));
	ROW(SNAPSHOT_IR, offsetof(SnapShot, ref));
	ROW(SNAPSHOT_OFFSET, offsetof(SnapShot, mcofs));
	ROW(SNAPSHOT_ENTRY_COUNT, offsetof(SnapShot, nent));
	ROW(SNAPSHOT_SIZE, sizeof(SnapShot));
	ROW(IR_SECOND_OPERAND, offsetof(IRIns, op2));
	ROW(IR_OP, offsetof(IRIns, o));
	ROW(IR_SIZE, sizeof(IRIns));
	ROW(IR_FIRST_INSTRUCTION, REF_BIAS);
	ROW(IR_LAST_COMPARISON, IR_NE);
	ROW(IR_RETURN, IR_RETF);
	ROW(IR_OBJECT, IR_KGC);
	ROW(IR_POINTER, IR_KPTR);
	ROW(IR_NUMBER, IR_KNUM);
}
