"""About how much memory a run of each method needs."""

from evolver.genomes.creation import Grammar
from evolver.languages.base import Language
from evolver.search.settings import FrontierSettings, GPSettings, NetworkSettings, Settings
from evolver.search.team_settings import TeamSettings

# A node is 8 bytes. A forest holds parents and children, is swept at four times their size, and
# grows by half.
_EPISODE_BYTES, _NODE_BYTES, _GENE_BYTES = 96, 96, 48
_MATCH_BYTES = 200
_CHILD_BYTES, _EXPERIENCE_BYTES, _MACHINES_BYTES = 800, 6 << 20, 8 << 20


def least_bytes(settings: Settings, language: Language) -> float:
    """About what one run needs while its programs keep their first size."""
    if isinstance(settings, NetworkSettings):
        values, actions = language.interface.inputs.ranges[1], len(language.terminals)
        edges = (int(values.sum()) + actions) / (len(values) + actions)
        genes, tables = settings.nodes + settings.controls, 0
        nodes = genes + settings.nodes * edges
    elif isinstance(settings, GPSettings):
        genes, nodes = settings.trees, settings.trees * _first_tree_size(settings, language)
        cells = int(language.arities.sum()) * len(language.arities)
        tables = 8 * settings.trees * cells if settings.tables else 0
    elif isinstance(settings, FrontierSettings):
        episodes = settings.brood * settings.training + 2 * settings.cases + 8 * settings.validation
        children = settings.brood * settings.screening
        fixed = _EXPERIENCE_BYTES + _MACHINES_BYTES * settings.machines
        return episodes * _EPISODE_BYTES + children * _CHILD_BYTES + fixed
    else:
        return settings.cases * _EPISODE_BYTES
    each = settings.cases * _EPISODE_BYTES + nodes * _NODE_BYTES + genes * _GENE_BYTES
    total = settings.population * each + tables
    if isinstance(settings, TeamSettings):
        finalists = min(settings.population, settings.divisions * settings.finalists)
        matches = max(settings.population * settings.cases, finalists * settings.final_cases)
        total += matches * _MATCH_BYTES
    return total


def _first_tree_size(settings: GPSettings, language: Language) -> float:
    """The mean number of nodes in a random tree."""
    grammar = Grammar.of(language, settings.progn, settings.max_depth, settings.max_size)
    arity = float(language.arities[grammar.functions].mean())

    def size(depth: int, branching: float) -> float:
        below_root = 1.0
        for _ in range(min(depth, settings.max_depth) - 1):
            below_root = min(settings.max_size, 1 + branching * arity * below_root)
        return min(settings.max_size, 1 + arity * below_root)

    deepest = settings.max_first_depth
    if settings.creation != "ramped":
        return size(deepest, 1.0 if settings.creation == "full" else grammar.branching)
    depths = range(settings.min_first_depth, deepest + 1)
    return sum(size(d, 1.0) + size(d, grammar.branching) for d in depths) / (2 * len(depths))
