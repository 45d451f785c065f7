"""A slow, obvious interpreter of program text. It shares no code with the evolver."""

import re
from itertools import cycle, islice


def expression(text):
    """Program text as nested lists of words."""
    stack = [[]]
    for token in text.replace("(", " ( ").replace(")", " ) ").split():
        if token == "(":
            stack.append([])
        elif token == ")":
            stack[-2].append(stack[-1])
            stack.pop()
        else:
            stack[-1].append(token)
    return stack[0][0]


class Interpreter:
    """One episode of a program. `actions` and `sensors` are lists of names.

    `firsts` has the first value of any sensor whose readings are not counted from 0.
    """

    def __init__(self, text, actions, sensors, firsts=None):
        self.actions, self.sensors, self.firsts = list(actions), list(sensors), firsts or {}
        self.history = []
        self._chosen = self._program(expression(text))

    def act(self, readings):
        self.history.append(dict(zip(self.sensors, readings, strict=True)))
        return self.actions.index(next(self._chosen))

    def _program(self, root):
        if root[0] == "cycle":
            for _, period, tree in cycle(root[1:]):
                yield from islice(self._again_and_again(tree), int(period))
        elif root[0] == "network":
            nodes = {item[0]: item[1] for item in root[1:] if item[0] != "for"}
            for _, period, start in cycle(item for item in root[1:] if item[0] == "for"):
                yield from islice(self._wander(nodes, start), int(period))
        elif root[0] == "state-machine":
            states, state = dict(root[1:]), root[1][0]
            while True:
                node = states[state]
                while not isinstance(node, str) and node[0] not in self.actions:
                    node = self._chosen_child(node)
                action, state = (node, state) if isinstance(node, str) else node
                yield action
        else:
            yield from self._again_and_again(root)

    def _again_and_again(self, tree):
        while True:
            yield from self._run(tree)

    def _run(self, tree):
        if isinstance(tree, str):
            yield tree
        elif tree[0].startswith("progn"):
            for child in tree[1:]:
                yield from self._run(child)
        else:
            yield from self._run(self._chosen_child(tree))

    def _chosen_child(self, branch):
        name, *children = branch
        if name == "if":
            (comparison, name, number), then, otherwise = children
            value, _ = self._read(name)
            holds = value < float(number) if comparison == "<" else value == float(number)
            return then if holds else otherwise
        if name == "case":
            value, _ = self._read(children[0])
            return next(tree for labels, tree in children[1:] if _lists(labels, value))
        value, first = self._read(name.removeprefix("if-"))
        return children[::-1][value - first] if name.startswith("if-") else children[value - first]

    def _read(self, name):
        ago = 0
        if name not in self.sensors:
            steps, name = re.fullmatch(r"prev(\d*)-(.*)", name).groups()
            ago = int(steps or 1)
        return self.history[max(len(self.history) - 1 - ago, 0)][name], self.firsts.get(name, 0)

    def _wander(self, nodes, start):
        while True:
            here, passed = start, set()
            while nodes[here][0] not in self.actions and here not in passed:
                passed.add(here)
                here = self._chosen_child(nodes[here])
            if here in passed:  # a loop of branch nodes: action 0, and the same start next time
                yield self.actions[0]
            else:
                action, start = nodes[here]
                yield action


def _lists(labels, value):
    if labels == "else":
        return True
    spans = [label.split("..") for label in labels]
    return any(int(span[0]) <= value <= int(span[-1]) for span in spans)


def actions_of(text, language, readings):
    """What a program does on a sequence of rows of sensor values."""
    interpreter = Interpreter(str(text), language.actions, language.sensors)
    return [interpreter.act(row) for row in readings]


def play(act, env, seed, limit=None):
    """The return and the length of one episode in a plain loop."""
    observation, _ = env.reset(seed=seed)
    total, steps, over = 0.0, 0, False
    while not over and steps != limit:
        observation, reward, terminated, truncated, _ = env.step(act(observation))
        total, steps, over = total + reward, steps + 1, terminated or truncated
    return total, steps
