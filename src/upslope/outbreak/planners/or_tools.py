"""OR-Tools' vehicle routing under the names of version 10, which renamed all of it, on version 9 too."""

from datetime import timedelta
from importlib.util import find_spec
from typing import Any

from pydantic.alias_generators import to_pascal

UNLIMITED = 2**63 - 1


class _Renamed:
    def __getattr__(self, name: str) -> Any:
        return object.__getattribute__(self, to_pascal(name))


if find_spec("ortools.routing"):
    from ortools.routing import enums_pb2 as enums
    from ortools.routing.python import routing

    IndexManager, Model = routing.IndexManager, routing.Model
    search_parameters = routing.default_routing_search_parameters

    def branches_limit(model: Any, branches: int) -> Any:
        return model.solver.limit(timedelta(days=365), branches, UNLIMITED, UNLIMITED)

else:
    from ortools.constraint_solver import pywrapcp
    from ortools.constraint_solver import routing_enums_pb2 as enums

    IndexManager = type("IndexManager", (pywrapcp.RoutingIndexManager, _Renamed), {})
    Model = type("Model", (pywrapcp.RoutingModel, _Renamed), {})
    search_parameters = pywrapcp.DefaultRoutingSearchParameters

    def branches_limit(model: Any, branches: int) -> Any:
        return model.solver().BranchesLimit(branches)


GUIDED = enums.LocalSearchMetaheuristic.GUIDED_LOCAL_SEARCH
