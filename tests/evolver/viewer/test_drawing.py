import io
import random
import re
from collections import Counter
from itertools import combinations, pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image, ImageColor

import evolver
from evolver import Tree
from evolver.languages.drawing.layout import lay_out
from evolver.languages.drawing.outline import Outline
from evolver.languages.drawing.shapes import BOX_HEIGHT, box_height
from evolver.languages.drawing.styles import LIT
from evolver.languages.expressions.language import Argmax
from evolver.languages.trees.language import LoneTree
from evolver.viewer.actor import Tracer
from evolver.viewer.drawing import program_png, program_svg
from evolver.viewer.panel import Panel
from tests.evolver.samples import (
    KINDS,
    LANGUAGES,
    controller_of,
    random_branch,
    random_readings,
    random_text,
    trees_for,
)

ANT, GARBAGE = LANGUAGES["ant"], LANGUAGES["garbage"]


def words(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def bushy(rng, depth):
    if depth == 0:
        return rng.choice(GARBAGE.actions)
    return random_branch(rng, GARBAGE, lambda: bushy(rng, depth - 1))


def samples(kind, count=12):
    rng = random.Random(0)
    for language in LANGUAGES.values():
        for _ in range(count):
            yield rng, controller_of(random_text(rng, language, kind), language)


def deep():
    return controller_of("(if-obs0 " * 500 + "act0" + " act1)" * 500, ANT)


def large():
    return controller_of(f"(cycle (for 9 {bushy(random.Random(0), 4)}) (for 2 act1))", GARBAGE)


def values_on(edge):
    if edge in ("yes", "no"):
        return [int(edge == "yes")]
    spans = ([int(end) for end in span.split("–")] for span in edge.split(","))
    return [value for span in spans for value in range(span[0], span[-1] + 1)]


def test_edges_show_sensor_values_and_like_leaves_share_one():
    program = controller_of("(obs2 act0 act0 act1 act1 act1 act2 act2 act0)", GARBAGE).program
    assert words(program_svg(program))[:-1] == ["act0", "act1", "act2", "0,1,7", "2–4", "5,6"]


def test_edges_show_the_observation_where_a_space_does_not_start_at_zero():
    space = spaces.MultiDiscrete([3, 2], start=[-3, 5])
    language = trees_for(space, spaces.Discrete(2), {})
    program = controller_of("(obs0 act0 act0 (if-obs1 act0 act1))", language).program
    edges = [item.edge for item in Outline(program, language).roots[0].walk()]
    assert edges == ["", "-3,-2", "-1", "6", "5"]


@pytest.mark.parametrize("kind", KINDS)
def test_boxes_lie_inside_the_picture_and_apart(kind):
    for _, controller in samples(kind, 5):
        diagram = lay_out(Outline(controller.program).parts())
        for box in diagram.boxes:
            assert 0 < box.x < box.x + box.width < diagram.width
            assert BOX_HEIGHT / 2 < box.y < diagram.height - BOX_HEIGHT / 2
        for a, b in combinations(diagram.boxes, 2):
            assert abs(a.y - b.y) >= BOX_HEIGHT or a.x + a.width <= b.x or b.x + b.width <= a.x


@pytest.mark.parametrize("make", [deep, large])
def test_a_large_program_is_cut_into_parts_that_lose_nothing(make):
    program = make().program
    parts = list(Outline(program).parts())
    items = [item for part in parts for item in part.walk()]
    nodes = [node for item in items if item.kind != "title" for node in item.nodes]
    assert sorted(nodes) == list(range(program.size))
    references = Counter(item.label[2:] for item in items if item.kind == "link")
    assert references == Counter(part.label for part in parts[len(program.trees) :])
    diagram = lay_out(parts)
    assert 1 / 3 < diagram.width / diagram.height < 3


def test_the_drawn_network_has_exactly_the_programs_edges():
    for _, controller in samples("network"):
        program, drawn, true = controller.program, set(), set()
        for item in (item for root in Outline(program).roots for item in root.walk()):
            for child in item.children if item.kind != "title" else ():
                target = re.search(r"n\d+", child.label)[0]
                drawn |= {(item.label, value, target) for value in values_on(child.edge or "0")}
        for index, node in enumerate(program.trees):
            links = node.children[::-1] if node.name.startswith("if-") else node.children
            true |= {(f"n{index}: {node.name}", v, link.name) for v, link in enumerate(links)}
        assert drawn == true


@pytest.mark.parametrize("kind", KINDS)
def test_the_lit_node_is_the_action_taken(kind):
    for rng, controller in samples(kind):
        language, tracer = controller.language, Tracer(controller)
        outline = Outline(controller.program, language)
        for reading in random_readings(rng, language, 30):
            action, node = language.actions[controller.act(reading)], tracer.follow(reading)
            if node is None:
                assert (kind, action) == ("network", "act0")
                continue
            path = outline.path(node)
            assert path[-1].label.split()[0 if kind == "machine" else -1] == action
            assert len(outline.lit(node)) == (
                1 if kind == "network" else len(path) - (kind != "tree")
            )


def test_a_state_diagram_has_exactly_the_machines_transitions():
    for _, controller in samples("machine"):
        diagram, *_ = Outline(controller.program).roots
        drawn = [(a.source.label, a.label, a.target.label) for a in diagram.arrows]
        states = re.split(r"\((s\d+) ", str(controller))[1:]
        assert drawn == [
            (state, *leaf)
            for state, tree in zip(states[::2], states[1::2], strict=True)
            for leaf in re.findall(r"\((act\d) (s\d+)\)", tree)
        ]


def traced(wire):
    """Points along an arrow without its head, as complex numbers."""
    corners = [complex(*point) for point in wire.points[:-3]]
    return np.concatenate([np.linspace(*ends, 400 // len(corners)) for ends in pairwise(corners)])


def random_diagram(rng, states):
    leaves = [f"(act{rng.randrange(4)} s{rng.randrange(states)})" for _ in range(3 * states)]
    trees = (f"(s{n} (obs0 {' '.join(leaves[n::states])}))" for n in range(states))
    return Outline(controller_of(f"(state-machine {' '.join(trees)})", GARBAGE).program).roots[0]


@pytest.mark.parametrize("states", [1, 2, 3, 4, 5, 6, 9, 20])
def test_no_box_of_a_state_diagram_covers_an_arrow_and_arrows_keep_apart(states):
    rng = random.Random(states)
    for _ in range(6):
        diagram = lay_out([random_diagram(rng, states)])
        lines = [traced(wire) for wire in {wire.points: wire for wire in diagram.wires}.values()]
        points = np.concatenate(lines)
        for box in diagram.boxes:
            is_level = abs(points.imag - box.y) < box_height(box.kind) / 2 - 3
            assert not (
                is_level & (box.x + 3 < points.real) & (points.real < box.x + box.width - 3)
            ).any()
        for one, other in combinations(lines, 2) if states <= 6 else ():
            assert abs(one[[0, -1], None] - other[[0, -1]]).min() > 4
            assert (abs(one[:, None] - other).min(axis=1) < 3).mean() < 0.2  # they may cross


def test_each_arrow_of_the_docs_machine_has_its_label_nearest():
    looks = "".join(f"(s{n} (if-food-ahead (move s0) (right s{n + 1})))" for n in range(4))
    program = evolver.parse(f"(state-machine {looks} (s4 (move s0)))", "SantaFe-v0").program
    root = Outline(program).roots[0]
    diagram, labels = lay_out([root]), {}
    for box in (box for box in diagram.boxes if box.kind == "edge"):
        outline = box.x + np.linspace(0, box.width)[:, None] + 1j * box.y
        labels[min(diagram.wires, key=lambda w: abs(traced(w) - outline).min()).source] = box.text
    assert labels == {arrow.node: arrow.label for arrow in root.arrows}


def test_the_lit_edges_are_the_readings():
    controller, rng = controller_of(bushy(random.Random(1), 3), GARBAGE), random.Random(2)
    tracer, outline = Tracer(controller), Outline(controller.program)
    for reading in random_readings(rng, GARBAGE, 50):
        path = outline.path(tracer.follow(reading))
        for sensor, child in pairwise(path):
            assert reading[GARBAGE.sensors.index(sensor.label)] in values_on(child.edge)


def test_a_networks_loop_is_not_taken_for_its_first_node():
    tracer = Tracer(controller_of("(network (for 9 b) (a (act0 b)) (b (if-obs0 a b)))", ANT))
    assert [tracer.follow([0]), tracer.follow([1])] == [None, 0]


def fills_a_leaf(picture):
    """Whether there is a patch of the lit colour wider and taller than any wire or outline."""
    lit = (np.asarray(picture) == ImageColor.getrgb(LIT)).all(axis=2)
    rows = lit[:-2] & lit[1:-1] & lit[2:]
    return bool((rows[:, :-2] & rows[:, 1:-1] & rows[:, 2:]).any())


def wide():
    language = trees_for(spaces.Discrete(300), spaces.Discrete(300), {})
    return controller_of(f"(obs0 {' '.join(language.actions)})", language)


@pytest.mark.parametrize(
    "make", [deep, wide, lambda: controller_of(bushy(random.Random(0), 4), GARBAGE)]
)
def test_a_folded_panel_keeps_the_action_in_view(make):
    controller = make()
    tracer, panel = Tracer(controller), Panel(Outline(controller.program), (500, 400))
    assert panel.folds
    assert not fills_a_leaf(panel.draw(None))
    for reading in random_readings(random.Random(0), controller.language, 12):
        picture = panel.draw(tracer.follow(reading))
        assert picture.size == (500, 400)
        assert fills_a_leaf(picture)


def test_a_folded_panel_starts_with_as_many_levels_as_fit():
    outline = Outline(deep().program)
    short, tall = (Panel(outline, (600, height))._diagram for height in (120, 400))
    assert 2 < len(short.boxes) < len(tall.boxes)


def test_a_teams_sensors_show_their_values():
    team = evolver.load("scripted", "GridSoccer-v0")
    assert {"player 0", "player 2", "1,2,4", "yes"} <= set(
        words(program_svg(team.program, team.language))
    )


def test_names_stay_text_in_svg():
    names = ["<script>alert`1`</script>", "a&b\"'", "]]><!--"]
    program = LoneTree((Tree(names[0], (Tree(names[1]), Tree(names[2]), Tree("x\0\ud800"))),))
    svg = program_svg(program).encode()
    assert {*names, "x\ufffd\ufffd"} <= set(words(svg))
    assert not ElementTree.fromstring(svg).findall(".//{*}script")


def test_any_way_of_combining_trees_is_drawn():
    trees = Tree("+", (Tree("x0"), Tree("-1.5"))), Tree("0.25")
    drawn = words(program_svg(Argmax(trees)))
    assert sorted(drawn) == ["+", "-1.5", "0.25", "tree 1", "tree 2", "x0"]


def test_png_and_svg_have_one_shape():
    program = evolver.load("scripted", "SantaFe-v0").program
    svg = ElementTree.fromstring(program_svg(program))
    size = Image.open(io.BytesIO(program_png(program))).size
    assert size == (3 * int(svg.get("width")), 3 * int(svg.get("height")))


def test_a_png_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("evolver.viewer.drawing.MAX_PNG_PIXELS", 1_000_000)
    with pytest.raises(evolver.EvolverError, match=r"save it as \.svg"):
        program_png(large().program)


def test_too_many_nodes_for_a_png_are_refused_before_any_layout(monkeypatch):
    monkeypatch.setattr("evolver.viewer.drawing.Outline", None)
    with pytest.raises(evolver.EvolverError, match="at most 50,000 nodes, not 50,001"):
        program_png(LoneTree((Tree("obs0", (Tree("act0"),) * 50_000),)))


def test_the_svgs_boxes_are_where_the_layout_has_them():
    program = large().program
    drawn = []
    for part in ElementTree.fromstring(program_svg(program)).findall("{*}g"):
        left, top = map(float, re.findall(r"[\d.]+", part.get("transform")))
        for frame, text in zip(part.findall("*/{*}rect"), part.findall("*/{*}text"), strict=True):
            middle = top + float(frame.get("y")) + float(frame.get("height")) / 2
            drawn.append((text.text, left + float(frame.get("x")) - 0.5, middle))
    boxes = lay_out(Outline(program).parts()).boxes
    assert sorted(drawn) == sorted((box.text, box.x, box.y) for box in boxes)
