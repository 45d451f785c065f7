"""Reading the text of an expression policy."""

from evolver.core.errors import EvolverError, unknown
from evolver.genomes.tree import NUMBER, Program, Tree
from evolver.languages.brackets import Brackets, Form
from evolver.languages.decisions.language import tidy
from evolver.languages.expressions.formulas import checked_number
from evolver.languages.expressions.functions import ARITIES, MAX_LEVELS
from evolver.languages.expressions.policy_language import PolicyLanguage


def read_policy(text: str, language: PolicyLanguage) -> Program:
    """Parse `(argmax TREE ...)` or `(clip TREE ...)`. Errors give the line and the column."""
    reader = Brackets(text)
    known = ARITIES | dict.fromkeys(language.inputs, 0)
    names = {tidy(name): name for name in known}

    def tree(form: Form, depth: int) -> Tree:
        if depth > MAX_LEVELS:
            raise reader.error(form.token, f"the tree is more than {MAX_LEVELS} levels deep")
        if NUMBER.fullmatch(form.word):
            reader.expect(form, 0)
            try:
                return checked_number(float(form.word))
            except EvolverError as error:
                raise reader.error(form.token, str(error)) from None
        if form.word not in names:
            raise reader.error(form.token, unknown("name", form.word, known))
        reader.expect(form, known[names[form.word]])
        return Tree(names[form.word], tuple(tree(item, depth + 1) for item in form.items))

    root, count = reader.forms(), len(language.outputs)
    if root.word != language.combine or len(root.items) != count:
        trees = "1 tree" if count == 1 else f"{count} trees"
        cause = f"the actions are {language.action_space}, so write ({language.combine} ...)"
        raise reader.error(root.token, f"{cause} around {trees}")
    return Program(root.word, tuple(tree(item, 0) for item in root.items), (0,) * count)
