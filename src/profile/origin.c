#include "profile/origin.h"

#include "base/text.h"

static const char *const standard_packages[] = { "java.",   "javax.", "jdk.",	 "sun.", "com.sun.",
						 "kotlin.", "scala.", "System.", NULL };
static const char *const standard_schemes[] = { "node:",      "ext:",	  "bun:", "<frozen ",
						"<internal:", "builtin:", "vim/", NULL };

/* Where package managers install. */
static const char *const dependency_folders[] = {
	"/node_modules/",  "/share/nodejs/",  "/lib/nodejs/", "/.yarn/",
	"/site-packages/", "/dist-packages/", "/gems/",	      "/vendor_ruby/",
	"/site_ruby/",	   "/vendor/",	      "/lib/erlang/", "/share/julia/",
	"/.julia/",	   "/share/lua/",     "/lualib/",     "/nvim/site/pack/",
	"/nvim/lazy/",	   "/lib/pypy",	      "/share/php/",  "/npm/registry.",
	"/deno/npm/",	   "/.bun/install/",  NULL,
};

/* Deno runs packages under the URLs that it fetched them from. */
static const char *const dependency_schemes[] = { "jsr:", "npm:", "https://", NULL };

/* A class does not say which jar or assembly it is from, so these go by their packages. */
static const char *const dependency_packages[] = {
#include "profile/known_packages.def"
	NULL,
};

bool is_in_language_library(const struct profile_function *function)
{
	const char *file = function->file;
	if (text_has_any_prefix(function->name, standard_packages) ||
	    text_has_any_prefix(file, standard_schemes) || (!*file && strstr(function->name, "$$Lambda")))
		return true;
	return strstr(file, "/share/luajit-") || strstr(file, "/nvim/runtime/") ||
	       (strstr(file, "/lib/python3") && !strstr(file, "-packages/")) ||
	       (strstr(file, "/lib/ruby/") && !strstr(file, "/gems/") && !strstr(file, "_ruby/"));
}

static bool is_in_dependency(const struct profile_function *function)
{
	for (const char *const *folder = dependency_folders; *folder; folder++) {
		// A source map's paths may be relative.
		if (strstr(function->file, *folder) || text_after(function->file, *folder + 1))
			return true;
	}
	if (text_has_any_prefix(function->file, dependency_schemes))
		return true;
	// Frameworks generate proxies in the application's packages, and compile its pages into their own.
	if (strstr(function->name, "CGLIB$$") || strstr(function->name, "$HibernateProxy") ||
	    strstr(function->name, "$$EnhancerBy") || strstr(function->name, "$$FastClassBy"))
		return true;
	return text_has_any_prefix(function->name, dependency_packages) &&
	       !text_after(function->name, "org.apache.jsp.");
}

enum origin origin_of(const struct profile_function *function, enum code_kind kind)
{
	if (function->kind != NAME_FUNCTION || text_after(function->name, "[stub "))
		return ORIGIN_NATIVE;
	// One of Ruby's methods that are written in C has no module.
	if (kind == CODE_NATIVE)
		return *function->module || *function->file ? ORIGIN_NATIVE : ORIGIN_STANDARD;
	if (is_in_language_library(function) || text_after(function->name, "[regexp"))
		return ORIGIN_STANDARD;
	return is_in_dependency(function) ? ORIGIN_DEPENDENCY : ORIGIN_APPLICATION;
}

void origins_find_launchers(struct profile *profile)
{
	CLEANUP(intern_table_deinit) struct intern_table prefixes = { 0 };
	intern_string(&prefixes, "/usr");
	intern_string(&prefixes, "/usr/local");
	vec_for_each(function, &profile->functions) {
		const char *lib =
			strstr(function->file, "/lib/python") ?: strstr(function->file, "/lib/ruby/");
		if (lib)
			intern(&prefixes, function->file, (size_t)(lib - function->file), NULL);
	}
	size_t known = prefixes.keys.count;
	vec_for_each(function, &profile->functions) {
		const char *bin = strstr(function->file, "/bin/");
		if (function->origin == ORIGIN_APPLICATION && bin && !strchr(bin, '.') &&
		    intern(&prefixes, function->file, (size_t)(bin - function->file), NULL) < known)
			function->origin = ORIGIN_DEPENDENCY;
	}
}

void origins_choose_application(struct profile *profile, const struct filter_terms *terms)
{
	AUTO_FREE bool *matches = functions_matching(profile, terms, MATCH_NAMES_AND_PATHS);
	for (size_t i = 0; i < profile->functions.count; i++) {
		enum origin *origin = &profile->functions.items[i].origin;
		if (*origin != ORIGIN_NATIVE)
			*origin = matches[i] ? ORIGIN_APPLICATION : MIN(*origin, ORIGIN_DEPENDENCY);
	}
}

const char *origin_name(enum origin origin)
{
	static const char *const names[] = { "native", "standard", "dependency", "application" };
	return names[origin];
}
