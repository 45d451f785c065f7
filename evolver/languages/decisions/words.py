"""The format of a decision table: one array of 64-bit words that holds many compiled programs.

The table starts with each sensor's number of values. Each program then has a header, a turn for
each gene, and blocks of words. A block is a decision, with a word for each value of its sensor.

A word names the next decision: its block, its sensor, and whether it reads that sensor at all.
A word with ACTS set (it is then negative) also holds an action, and its decision waits for the
next observation.
"""

BLOCK_MASK = (1 << 27) - 1
SENSOR_SHIFT, SENSOR_MASK = 27, (1 << 13) - 1
READS_SHIFT = 40
# Until a program is linked: the word's block is a gene's number, and means its first decision.
LINK = 1 << 41
DECISION_MASK = (1 << 42) - 1
ACTION_SHIFT, ACTION_MASK = 42, (1 << 21) - 1
ACTS = -(1 << 63)

# A header: the number of genes, the first gene that takes a turn, the address after the last word,
# and once the program is linked, the most decisions that a step can pass without looping.
HEAD_GENES, HEAD_FIRST, HEAD_END, HEAD_LONGEST_WALK, HEAD_WORDS = range(5)
# Until then that word says whether decisions link straight to decisions, as in a network.
UNLINKED_TREES, UNLINKED_NETWORK = -1, -2
# A turn: its first decision, its number of actions, and the address of the next turn.
TURN_DECISION, TURN_PERIOD, TURN_NEXT, TURN_WORDS = range(4)

PERIOD = 1
"""The field of a gene that holds its number of actions in a turn, in cycles and networks.
The genes before the first with a period above 0 take no turn."""
FOREVER = 1 << 60
