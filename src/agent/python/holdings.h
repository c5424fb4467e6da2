/* What a look asks of the agent: which blocks and resources lie behind Python's objects. culeak/_agent.py
 * describes each. One thread looks at a time. */
#pragma once

#include "agent/python/api.h"

python_function holdings_find, holdings_every_nth, holdings_forget_claims, holdings_piles,
    holdings_site_totals, holdings_add_path, holdings_local;
