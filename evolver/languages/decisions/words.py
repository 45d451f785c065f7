"""The format of a controller table: one array of 64-bit words.

The table starts with each sensor's number of values. After that come blocks of words, one word
for each value of the sensor that a decision reads. A word names the next decision: its block,
its sensor, and whether it reads that sensor at all. A word with ACTS set (it is then negative)
also holds an action, and its decision waits for the next observation.

A controller is the address of a ring of turns, one for each tree of a cycle.
"""

BLOCK_MASK = (1 << 27) - 1
SENSOR_SHIFT, SENSOR_MASK = 27, (1 << 13) - 1
READS_SHIFT = 40
# Only while compiling: the block is the number of a gene whose first decision goes here.
LINK = 1 << 41
DECISION_MASK = (1 << 42) - 1
ACTION_SHIFT, ACTION_MASK = 42, (1 << 21) - 1
ACTS = -(1 << 63)

# A turn: its first decision, its period, the next turn, and the most links in a walk that ends.
TURN_DECISION, TURN_PERIOD, TURN_NEXT, TURN_LINKS, TURN_WORDS = range(5)
FOREVER = 1 << 60
