/* Embeds LuaJIT: each thread has a state of its own, which it resumes from C. Run: lua_host SCRIPT */
#include <luajit-2.1/lauxlib.h>
#include <luajit-2.1/lualib.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static const char *script;

__attribute__((noinline)) static int host_resume(lua_State *state)
{
	lua_State *coroutine = lua_newthread(state);
	lua_pushvalue(state, 1);
	lua_xmove(state, coroutine, 1);
	if (lua_resume(coroutine, 0))
		return luaL_error(state, "%s", lua_tostring(coroutine, -1));

	// The VM still takes the coroutine for the running one.
	for (volatile int i = 0; i < 100000; i++) {
	}
	return 0;
}

__attribute__((noinline)) static void *run_state(void *function)
{
	lua_State *state = luaL_newstate();
	luaL_openlibs(state);
	lua_register(state, "resume_from_c", host_resume);
	if (!luaL_dofile(state, script)) {
		lua_getglobal(state, function);
		lua_pcall(state, 0, 0, 0);
	}
	fprintf(stderr, "%s\n", lua_tostring(state, -1));
	_exit(1);
}

int main(int argc, char **argv)
{
	script = argv[argc - 1];
	pthread_t thread;
	pthread_create(&thread, NULL, run_state, "first");
	pthread_create(&thread, NULL, run_state, "second");
	puts("ready");
	fflush(stdout);
	pause();
}
