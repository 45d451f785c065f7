"""Small languages, and random programs and observations for them."""

from gymnasium import spaces

from evolver.genomes.forest import Forest
from evolver.languages.registry import languages_for, read_controller
from evolver.languages.trees.language import Trees
from evolver.spaces.interface import Interface

KINDS = ("tree", "cycle", "network", "machine")


def trees_for(observations, actions, metadata):
    return Trees.of(Interface.of(observations, actions, metadata))


def language_of(actions, *sensor_values):
    return trees_for(spaces.MultiDiscrete(sensor_values), spaces.Discrete(actions), {})


# Few symbols make repeated sensors, equal arms and loops common.
LANGUAGES = {
    "ant": language_of(3, 2),
    "narrow": language_of(2, 2, 2, 1, 3),
    "garbage": language_of(4, 3, 3, 8, 9, 9),
}


def controller_of(text, language):
    """In whichever language of the same environment the text is written."""
    return read_controller(text, languages_for(language.interface))


def read_program(text, language):
    return controller_of(text, language).program


def forest_for(text, language):
    return Forest(controller_of(text, language).language)


def genome_of(forest, program):
    return forest.language.genome(forest, program)


def program_of(forest, genome):
    return forest.language.program(forest, genome)


def random_branch(rng, language, child):
    name, values = rng.choice(list(zip(language.sensors, language.sensor_values, strict=True)))
    name = f"if-{name}" if values == 2 and rng.random() < 0.7 else name
    return f"({name} {' '.join(child() for _ in range(values))})"


def random_tree(rng, language, depth):
    def child():
        leafy = rng.random() < (0.3 if max(language.sensor_values) < 4 else 0.7)
        return random_tree(rng, language, 0 if leafy else depth - 1)

    if depth == 0:
        return rng.choice(language.actions)
    if rng.random() < 0.35:
        count = rng.randint(2, 4)
        return f"(progn{count} {' '.join(child() for _ in range(count))})"
    return random_branch(rng, language, child)


def random_machine(rng, language, depth):
    names = [f"state{index}" for index in range(rng.randint(1, 2 * depth))]

    def tree(levels):
        if levels and rng.random() < 0.6:
            return random_branch(rng, language, lambda: tree(levels - 1))
        action = rng.choice(language.actions)
        return action if rng.random() < 0.1 else f"({action} {rng.choice(names)})"

    levels = min(depth, 3 if max(language.sensor_values) < 4 else 2)
    return f"(state-machine {' '.join(f'({name} {tree(levels)})' for name in names)})"


def random_text(rng, language, kind, depth=4):
    """A program of one of the `KINDS`. `rng` is a `random.Random`."""
    if kind == "tree":
        return random_tree(rng, language, rng.randint(0, depth))
    if kind == "machine":
        return random_machine(rng, language, depth)
    periods = [rng.choice([1, 1, 2, 3, 7, 20]) for _ in range(rng.randint(1, 4))]
    if kind == "cycle":
        turns = (f"(for {p} {random_text(rng, language, 'tree', depth)})" for p in periods)
        return f"(cycle {' '.join(turns)})"
    names = [f"node{index}" for index in range(rng.randint(1, 3 * depth))]
    acting = rng.choice([0.1, 0.5, 0.8])

    def link():
        return rng.choice(names)

    def node():
        if rng.random() < acting:
            return f"({rng.choice(language.actions)} {link()})"
        return random_branch(rng, language, link)

    items = [f"(for {p} {link()})" for p in periods] + [f"({name} {node()})" for name in names]
    return f"(network {' '.join(items)})"


def random_readings(rng, language, steps):
    return [[rng.randrange(values) for values in language.sensor_values] for _ in range(steps)]
