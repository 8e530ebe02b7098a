"""Tabular reinforcement learning from simulators, logs and models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names are imported on first use, so that `--help` and a saved policy never wait for Numba.
_MODULES = {
    "errors": ["Interrupted", "TabrlError"],
    "experiments.comparison": ["Sweep"],
    "experiments.sweeping": ["sweep", "variations"],
    "learning.agents": [
        "TD",
        "DifferentialQLearning",
        "DoubleQLearning",
        "ExpectedSarsa",
        "MonteCarlo",
        "NStepSarsa",
        "NStepTD",
        "OffPolicyMonteCarlo",
        "QLambda",
        "QLearning",
        "Sarsa",
        "SarsaLambda",
        "TDLambda",
    ],
    "learning.control": ["learn"],
    "learning.exploration": ["UCB", "Softmax"],
    "learning.model_agents": ["DynaQ", "ModelBased", "PrioritizedSweeping"],
    "learning.schedules": ["Exponential", "Horizon", "Linear", "Power"],
    "logs.fitting": ["fit"],
    "logs.log": ["Log"],
    "logs.reading": ["read_log"],
    "logs.recording": ["record"],
    "logs.transitions": ["read_model"],
    "planning.solving": ["solve"],
    "plots": ["plot"],
    "problems.mdp": ["MDP"],
    "problems.simulator": ["Simulator"],
    "problems.sources": ["make"],
    "results.estimate": ["Estimate"],
    "results.policy": ["Policy"],
    "results.result": ["Result"],
    "results.storage": ["load"],
    "verbs": ["evaluate", "predict"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if TYPE_CHECKING:
    from tabrl.errors import Interrupted as Interrupted
    from tabrl.errors import TabrlError as TabrlError
    from tabrl.experiments.comparison import Sweep as Sweep
    from tabrl.experiments.sweeping import sweep as sweep
    from tabrl.experiments.sweeping import variations as variations
    from tabrl.learning.agents import TD as TD
    from tabrl.learning.agents import DifferentialQLearning as DifferentialQLearning
    from tabrl.learning.agents import DoubleQLearning as DoubleQLearning
    from tabrl.learning.agents import ExpectedSarsa as ExpectedSarsa
    from tabrl.learning.agents import MonteCarlo as MonteCarlo
    from tabrl.learning.agents import NStepSarsa as NStepSarsa
    from tabrl.learning.agents import NStepTD as NStepTD
    from tabrl.learning.agents import OffPolicyMonteCarlo as OffPolicyMonteCarlo
    from tabrl.learning.agents import QLambda as QLambda
    from tabrl.learning.agents import QLearning as QLearning
    from tabrl.learning.agents import Sarsa as Sarsa
    from tabrl.learning.agents import SarsaLambda as SarsaLambda
    from tabrl.learning.agents import TDLambda as TDLambda
    from tabrl.learning.control import learn as learn
    from tabrl.learning.exploration import UCB as UCB
    from tabrl.learning.exploration import Softmax as Softmax
    from tabrl.learning.model_agents import DynaQ as DynaQ
    from tabrl.learning.model_agents import ModelBased as ModelBased
    from tabrl.learning.model_agents import PrioritizedSweeping as PrioritizedSweeping
    from tabrl.learning.schedules import Exponential as Exponential
    from tabrl.learning.schedules import Horizon as Horizon
    from tabrl.learning.schedules import Linear as Linear
    from tabrl.learning.schedules import Power as Power
    from tabrl.logs.fitting import fit as fit
    from tabrl.logs.log import Log as Log
    from tabrl.logs.reading import read_log as read_log
    from tabrl.logs.recording import record as record
    from tabrl.logs.transitions import read_model as read_model
    from tabrl.planning.solving import solve as solve
    from tabrl.plots import plot as plot
    from tabrl.problems.mdp import MDP as MDP
    from tabrl.problems.simulator import Simulator as Simulator
    from tabrl.problems.sources import make as make
    from tabrl.results.estimate import Estimate as Estimate
    from tabrl.results.policy import Policy as Policy
    from tabrl.results.result import Result as Result
    from tabrl.results.storage import load as load
    from tabrl.verbs import evaluate as evaluate
    from tabrl.verbs import predict as predict
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name == "errors":
            return import_module("tabrl.errors")
        if name not in _HOMES:
            raise AttributeError(f"module 'tabrl' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"tabrl.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
