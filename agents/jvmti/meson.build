# Only the JDK's headers are needed: those of $JAVA_HOME, or else of the javac on the PATH.
find_jdk = 'javac=$(readlink -e "$(command -v javac)"); echo "${JAVA_HOME:-${javac%/bin/javac}}"'
jdk_include = run_command('sh', '-c', find_jdk, check: true).stdout().strip() / 'include'
agent_flags = ['-isystem', jdk_include, '-isystem', jdk_include / 'linux', '-Wno-unused-parameter']
has_agent = cc.has_header('jvmticmlr.h', args: agent_flags, required: get_option('jvmti'))

agent_sources = files('agent.c', 'methods.c', 'sources.c')
agent_symbols = meson.current_source_dir() / 'agent.sym'
