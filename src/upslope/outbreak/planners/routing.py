"""A shift solved with OR-Tools: as vehicle routing, or exactly where nobody can visit two farms in a day."""

from collections import defaultdict
from itertools import groupby

import numpy as np
from ortools.sat.python import cp_model

from upslope.core.lesson import Array
from upslope.outbreak.planners import or_tools
from upslope.outbreak.planners.hill_climbing import hill_climbing
from upslope.outbreak.shift import Shift, Tour

HIRE = 1_000_000
"""What a new sampler costs, in minutes. A tour also costs its downtime, which the days to come will miss."""
SOLUTIONS, BRANCHES, EFFORT = 200, 200_000, 0.5
"""Limits on guided local search, and on CP-SAT in its deterministic seconds. A clock would not repeat."""
MOST_NODES = 1000
"""A shift with more lots keeps hill climbing's plan, since routing takes their square in memory."""


def routing(shift: Shift) -> None:
    """Hill climbing gives the first plan, and so the most samplers that can be needed."""
    hill_climbing(shift)
    if shift.left.any() or sum(len(tour.calls) for tour in shift.tours) < 2:
        return
    samplers = [*shift.ready, *[0] * shift.hires]
    if not shift.rules.second_farm:
        _assign(shift, samplers)
    elif shift.jobs.lots.sum() <= MOST_NODES:
        _route(shift, samplers)


def _assign(shift: Shift, samplers: list[int]) -> None:
    """An integer program: how many samplers of each kind go to each farm."""
    first_plan, jobs = shift.tours, shift.jobs
    shift.clear()
    kinds = defaultdict(list)
    for sampler, clean in enumerate(samplers):
        kinds[max(clean, shift.opens), sampler >= len(shift.ready)].append(Tour(sampler, clean))
    model, sent, costs = cp_model.CpModel(), [], []
    covered: list[list[cp_model.LinearExprT]] = [[] for _ in jobs.lots]
    trips = (jobs.from_office + shift.rules.entry_minutes + jobs.to_lab + shift.rest).tolist()
    for (_, new), tours in kinds.items():
        fits = shift.fits(tours[0]).tolist()
        counts = {job: model.new_int_var(0, len(tours), "") for job, lots in enumerate(fits) if lots}
        model.add(sum(counts.values()) <= len(tours))
        for job, number in counts.items():
            covered[job].append(fits[job] * number)
            costs.append((trips[job] + HIRE * new) * number)
            sent.append((job, tours, number))
    for parts, lots in zip(covered, jobs.lots.tolist(), strict=True):
        model.add(sum(parts) >= lots)
    model.minimize(sum(costs))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.max_deterministic_time = 1, EFFORT
    solver.parameters.linearization_level = 2
    first_cost = sum(
        trips[tour.calls[0].job] + HIRE * (tour.sampler >= len(shift.ready)) for tour in first_plan
    )
    if (
        solver.solve(model) not in (cp_model.OPTIMAL, cp_model.FEASIBLE)
        or solver.objective_value > first_cost
    ):
        hill_climbing(shift)
        return
    for job, tours, number in sent:
        for _ in range(solver.value(number)):
            if lots := int(shift.fits(tours[0], job)):
                shift.send(tours.pop(0), job, lots)


def _route(shift: Shift, samplers: list[int]) -> None:
    """A node for each lot and a vehicle for each sampler. A day with new samplers gets a long search."""
    nodes, count = np.repeat(np.arange(len(shift.left)), shift.jobs.lots), len(samplers)
    # After the lots come the laboratory, and the office once for each time at which samplers are ready.
    waits, starts = np.unique(np.maximum(samplers, shift.opens) - shift.opens, return_inverse=True)
    manager = or_tools.IndexManager(
        len(nodes) + 1 + len(waits), count, (len(nodes) + 1 + starts).tolist(), [len(nodes)] * count
    )
    model = or_tools.Model(manager)
    work, clock = (
        model.register_transit_matrix(_arcs(shift, nodes, each).tolist()) for each in (0 * waits, waits)
    )
    model.set_arc_cost_evaluator_of_all_vehicles(work)
    model.add_dimension(clock, 0, shift.closes - shift.opens, True, "clock")
    for sampler in range(count):
        model.set_fixed_cost_of_vehicle(shift.rest + HIRE * (sampler >= len(shift.ready)), sampler)
    search = or_tools.search_parameters()
    if shift.hires:
        search.local_search_metaheuristic = or_tools.GUIDED
        search.solution_limit = SOLUTIONS
        model.add_search_monitor(or_tools.branches_limit(model, BRANCHES))
    model.close_model_with_parameters(search)
    routes = [[manager.node_to_index(node) for node in route] for route in _routes(shift, nodes, count)]
    if not (
        found := model.solve_from_assignment_with_parameters(
            model.read_assignment_from_routes(routes, True), search
        )
    ):
        return
    shift.clear()
    for sampler, clean in enumerate(samplers):
        tour, index, jobs = Tour(sampler, clean), model.start(sampler), []
        while not model.is_end(index := model.next(found, index)):
            jobs.append(int(nodes[manager.index_to_node(index)]))
        for job, lots in groupby(jobs):
            shift.send(tour, job, len(list(lots)))


def _arcs(shift: Shift, nodes: Array, waits: Array) -> Array:
    """Minutes from the end of one node's work to the end of the next's."""
    jobs, entry, lots = shift.jobs, shift.rules.entry_minutes, len(nodes)
    arcs = np.zeros((lots + 1 + len(waits),) * 2, int)
    moving = np.maximum(jobs.between, shift.rest) + entry
    np.fill_diagonal(moving, 0)
    arcs[:lots, :lots] = (moving + jobs.pace)[np.ix_(nodes, nodes)]
    arcs[:lots, lots] = jobs.to_lab[nodes]
    arcs[lots + 1 :, :lots] = (np.maximum(jobs.from_office, waits[:, None]) + entry + jobs.pace)[:, nodes]
    return arcs


def _routes(shift: Shift, nodes: Array, samplers: int) -> list[list[int]]:
    """The shift's tours, as nodes."""
    unused = [iter(np.flatnonzero(nodes == job).tolist()) for job in range(len(shift.left))]
    routes: list[list[int]] = [[] for _ in range(samplers)]
    for tour in shift.tours:
        routes[tour.sampler] = [next(unused[call.job]) for call in tour.calls for _ in range(call.lots)]
    return routes
