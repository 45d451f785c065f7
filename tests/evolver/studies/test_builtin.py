from evolver.studies.design import read_design
from evolver.studies.plan import plan_cells


def test_the_built_in_studies_are_the_published_designs():
    paper, versus = (plan_cells(read_design(name), False) for name in ("paper", "gp-vs-ppo"))
    assert [cell.listing.seeds for cell in paper] == [list(range(30))] * 22
    budgets = {
        (record.env, record.settings["population"], record.settings["generations"])
        for record in (cell.job.record for cell in paper)
        if record.method != "frontier"
    }
    assert budgets == {("GarbageCollection-v0", 300, 1000), ("SantaFe-v0", 500, 10_000)}
    assert [len(cell.listing.seeds) for cell in versus] == [5, 5, 5, 3, 5, 5, 1, 1] * 2
    for cell in versus:
        assert cell.listing.sees_more == (cell.job.record.settings.get("obs_type") == "local")
