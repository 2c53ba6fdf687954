/* For a build that cannot follow instructions. The frame pointer is then all there is. */
#include "arch/frame_rule.h"
#include "base/macros.h"

void frame_rules_to_return(UNUSED const struct code_reader *reader, UNUSED uint64_t pc,
			   struct frame_rules *rules_out)
{
	rules_out->count = 0;
	rules_out->addresses_by_fp = true;
}

bool frame_rule_from_entry(UNUSED const struct code_reader *reader, UNUSED uint64_t entry, UNUSED uint64_t pc,
			   UNUSED struct frame_rule *rule_out)
{
	return false;
}

bool frame_fp_height(UNUSED const struct code_reader *reader, UNUSED uint64_t entry, UNUSED uint64_t pc,
		     UNUSED uint64_t *height_out)
{
	return false;
}
