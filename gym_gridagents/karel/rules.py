"""The rules that Karel's tasks share, compiled over a batch. One pair of kernels plays all ten."""

from typing import Any

from gym_gridagents.jit import Array, helper, i32, inlined, u32, u64
from gym_gridagents.karel.tasks import (
    clean_house,
    door_key,
    four_corners,
    harvester,
    maze,
    one_stroke,
    seeder,
    snake,
    stair_climber,
    top_off,
)
from gym_gridagents.karel.world import (
    ADDRESS_SHIFT,
    BLANK,
    CELL,
    CHANGE,
    COUNT_MASK,
    EXITS,
    FIRST_TARGET,
    FLAGS,
    FLAGS_ARE_WALLS,
    HEADING,
    HERE,
    MARKERS,
    MOST_MARKERS,
    MOVE,
    NOWHERE,
    OWN_FIELDS,
    PICK_MARKER,
    PREVIOUS,
    PROGRESS,
    PUT_MARKER,
    REWARDED,
    SITE,
    SITES,
    TARGET,
    TASK,
    TURN_LEFT,
    TURN_RIGHT,
    WIDTH,
    is_flagged,
    locate,
    stride,
)
from gym_gridagents.lanes import build_kernels

STAIR_CLIMBER, MAZE, FOUR_CORNERS, TOP_OFF, HARVESTER = range(5)
CLEAN_HOUSE, DOOR_KEY, ONE_STROKE, SEEDER, SNAKE = range(5, 10)

FAILURE_REWARD = -1.0
_SENSORS = 4
_FEW_FIELDS = 6  # Up to here, a SIMD pass over each field of counts beats one look-up a lane.


@inlined
def start(state: Array, table: Array, lane: int) -> None:
    """Restore the task's blank world, and let the task place the robot and the markers."""
    lane, blank = u32(lane), table[BLANK] - MARKERS
    for field in range(MARKERS, table[OWN_FIELDS]):
        state[u32(field), lane] = table[u32(blank + field)]
    state[PROGRESS, lane], state[TARGET, lane] = 0, table[FIRST_TARGET]
    state[PREVIOUS, lane] = NOWHERE

    task = table[TASK]
    if task == STAIR_CLIMBER:
        stair_climber.start(state, table, lane)
    elif task == MAZE:
        maze.start(state, table, lane)
    elif task == FOUR_CORNERS:
        four_corners.start(state, table, lane)
    elif task == TOP_OFF:
        top_off.start(state, table, lane)
    elif task == HARVESTER:
        harvester.start(state, table, lane)
    elif task == CLEAN_HOUSE:
        clean_house.start(state, table, lane)
    elif task == DOOR_KEY:
        door_key.start(state, table, lane)
    elif task == ONE_STROKE:
        one_stroke.start(state, table, lane)
    elif task == SEEDER:
        seeder.start(state, table, lane)
    else:
        snake.start(state, table, lane)


@helper
def advance(state: Array, table: Array, actions: Array, rewards: Array, terminated: Array) -> None:
    """Act, let the task score the result, and turn its progress into a reward."""
    _move(state, table, actions)
    _handle_markers(state, actions)
    _score(state, table, terminated)
    _reward(state, rewards, terminated)


@helper
def _move(state: Array, table: Array, actions: Array) -> None:
    """Turn, or move forward. A robot that moves into a wall turns right round instead."""
    cells, previous, headings, sites = state[CELL], state[PREVIOUS], state[HEADING], state[SITE]
    width = table[WIDTH]
    for lane in range(len(actions)):
        action, cell, heading = actions[lane], cells[lane], headings[lane]
        tries, clear = i32(action == MOVE), _is_clear(sites[lane], heading)
        moves, bounces = i32(tries & clear), i32(tries & ~clear)
        turn = i32(i32(action == TURN_RIGHT) - i32(action == TURN_LEFT) + 2 * bounces)
        previous[lane] = cell
        cells[lane] = cell + (stride(heading, width) & i32(-moves))
        headings[lane] = (heading + turn) & 3


@helper
def _is_clear(site: Any, heading: Any) -> Any:
    """1 if the site's neighbour in the direction `heading`, modulo 4, is no wall."""
    return i32(u32(site & EXITS) >> u32(heading & 3) & 1)


@helper
def _handle_markers(state: Array, actions: Array) -> None:
    """Pick up or put down a marker, and note the progress that has been rewarded so far."""
    here, changes = state[HERE], state[CHANGE]
    progress, rewarded = state[PROGRESS], state[REWARDED]
    for lane in range(len(actions)):
        action, count = actions[lane], here[lane]
        puts = i32((action == PUT_MARKER) & (count < MOST_MARKERS))
        picks = i32((action == PICK_MARKER) & (count > 0))
        changes[lane], here[lane] = puts - picks, count + puts - picks
    for lane in range(len(actions)):
        rewarded[lane] = progress[lane]


@helper
def _score(state: Array, table: Array, failed: Array) -> None:
    task = table[TASK]
    if task == STAIR_CLIMBER:
        stair_climber.score(state, table, failed)
    elif task == MAZE:
        maze.score(state, table, failed)
    elif task == FOUR_CORNERS:
        four_corners.score(state, table, failed)
    elif task == TOP_OFF:
        top_off.score(state, table, failed)
    elif task == HARVESTER:
        harvester.score(state, table, failed)
    elif task == CLEAN_HOUSE:
        clean_house.score(state, table, failed)
    elif task == DOOR_KEY:
        door_key.score(state, table, failed)
    elif task == ONE_STROKE:
        one_stroke.score(state, table, failed)
    elif task == SEEDER:
        seeder.score(state, table, failed)
    else:
        snake.score(state, table, failed)


@helper
def _reward(state: Array, rewards: Array, terminated: Array) -> None:
    """Reward each lane, and end the episodes that are done. `terminated` has those that failed."""
    progress, rewarded, targets = state[PROGRESS], state[REWARDED], state[TARGET]
    for lane in range(len(rewards)):
        # A difference of shares, unlike a share of the difference, sums to exactly 1 in the end.
        gain = progress[lane] / targets[lane] - rewarded[lane] / targets[lane]
        rewards[lane] = FAILURE_REWARD if terminated[lane] else gain
    for lane in range(len(rewards)):
        terminated[lane] |= progress[lane] == targets[lane]


@helper
def sense(state: Array, table: Array, sensors: Array) -> None:
    """Look up each robot's cell, and write the four sensors."""
    _visit_cells(state, table, len(sensors))
    if table[FLAGS_ARE_WALLS]:
        _find_exits(state, table, len(sensors))
    sites, headings, here = state[SITE], state[HEADING], state[HERE]
    for lane in range(len(sensors)):
        site, heading, first = sites[lane], headings[lane], _SENSORS * lane
        sensors.flat[first] = _is_clear(site, heading)
        sensors.flat[first + 1] = _is_clear(site, heading - 1)
        sensors.flat[first + 2] = _is_clear(site, heading + 1)
        sensors.flat[first + 3] = here[lane] > 0


@helper
def _visit_cells(state: Array, table: Array, lanes: int) -> None:
    """Fetch each robot's site. Load its cell's count if it has just arrived, or else store it."""
    cells, previous, sites, here = state[CELL], state[PREVIOUS], state[SITE], state[HERE]
    for lane in range(lanes):
        sites[lane] = table[u32(SITES + cells[lane])]
    mask = table[COUNT_MASK]
    if table[FLAGS] - MARKERS > _FEW_FIELDS:
        for lane in range(lanes):
            field, shift = locate(MARKERS, sites[lane] >> ADDRESS_SHIFT)
            stayed = cells[lane] == previous[lane]
            word = state[field, lane]
            state[field, lane], here[lane] = _exchange(word, shift, mask, here[lane], stayed)
        return
    for each in range(MARKERS, table[FLAGS]):
        words = state[each]
        for lane in range(lanes):
            field, shift = locate(MARKERS, sites[lane] >> ADDRESS_SHIFT)
            # In any field but the robot's own, an empty mask changes nothing.
            own = i32(-i32(field == u32(each)))
            stayed = (cells[lane] == previous[lane]) | (own == 0)
            words[lane], here[lane] = _exchange(words[lane], shift, mask & own, here[lane], stayed)


@helper
def _exchange(word: Any, shift: Any, mask: Any, here: Any, stayed: Any) -> tuple[Any, Any]:
    """Copy `here` to its place in `word` if the robot `stayed`, or else the other way round.

    Returns both. It uses masks, as the processor could not predict a branch.
    """
    stored = i32(u32(word) >> u32(shift) & u32(mask))
    difference = i32((stored ^ here) & i32(-i32(stayed)))
    return i32(word ^ i32(difference & mask) << u32(shift)), i32(stored ^ difference)


@helper
def _find_exits(state: Array, table: Array, lanes: int) -> None:
    """Replace the exits in each robot's site with those that its lane's own walls leave."""
    cells, sites, width = state[CELL], state[SITE], table[WIDTH]
    if table[OWN_FIELDS] - table[FLAGS] == 2:  # The default size: SIMD code with no look-ups.
        low, high = state[table[FLAGS]], state[table[FLAGS] + 1]
        for lane in range(lanes):
            walls, site = u64(u32(low[lane])) | u64(u32(high[lane])) << u64(32), sites[lane] | EXITS
            for heading in range(4):
                neighbour = u64(cells[lane] + stride(heading, width) & 63)
                site ^= i32(walls >> neighbour & u64(1)) << heading
            sites[lane] = site
        return
    for lane in range(lanes):
        cell, site = cells[lane], sites[lane] | EXITS
        for heading in range(4):
            site ^= is_flagged(state, table, lane, cell + stride(heading, width)) << heading
        sites[lane] = site


KERNELS = build_kernels(start, advance, sense)
