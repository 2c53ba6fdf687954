/* Counts the functions of the churn oracles as readers make and free them. */
#pragma once

/** To standard error. */
void function_count_print(void);
