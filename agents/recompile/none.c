/* Stands in for the agent in a build without the headers of a JDK. */
const unsigned char recompile_agent[1] = { 0 };
const unsigned long recompile_agent_size = 0;
