#include "profile/findings/ranking.h"

void ranking_deinit(struct ranking *ranking)
{
	vec_free(&ranking->entries);
	map_deinit(&ranking->index_of_key);
}

void ranking_add(struct ranking *ranking, uint64_t key, double amount)
{
	struct map_entry *index = map_insert(&ranking->index_of_key, key);
	if (!index->value) {
		struct ranked entry = { key, 0, ranking->entries.count };
		vec_push(&ranking->entries, entry);
		index->value = ranking->entries.count;
	}
	ranking->entries.items[index->value - 1].amount += amount;
	ranking->total += amount;
}

double ranking_amount(const struct ranking *ranking, uint64_t key)
{
	const struct map_entry *index = map_find(&ranking->index_of_key, key);
	return index ? ranking->entries.items[index->value - 1].amount : 0;
}

static int largest_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;
	return COMPARE(b->amount, a->amount) ?: COMPARE(a->order, b->order);
}

void ranking_sort(struct ranking *ranking)
{
	vec_sort(&ranking->entries, largest_first);
	for (size_t i = 0; i < ranking->entries.count; i++)
		map_insert(&ranking->index_of_key, ranking->entries.items[i].key)->value = i + 1;
}

void ranking_add_text(struct ranking *ranking, const char *text, double amount)
{
	if (*text)
		ranking_add(ranking, (uintptr_t)text, amount);
	else
		ranking->total += amount;
}

const char *ranking_top_text(struct ranking *ranking)
{
	ranking_sort(ranking);
	return ranking->entries.count ? ranked_text(&ranking->entries.items[0]) : "";
}
