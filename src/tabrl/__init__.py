"""Tabular reinforcement learning from simulators, logs and models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names are imported on first use, so that `--help` and a saved policy never wait for Numba.
_MODULES = {
    "errors": "TabrlError Interrupted",
    "problems.mdp": "MDP",
    "problems.simulator": "Simulator",
    "problems.sources": "make",
    "results.estimate": "Estimate",
    "results.policy": "Policy",
    "results.result": "Result",
    "results.storage": "load",
    "planning.solving": "solve",
    "learning.control": "learn",
    "learning.agents": "QLearning Sarsa MonteCarlo TD ExpectedSarsa DoubleQLearning DifferentialQLearning "
    "OffPolicyMonteCarlo NStepTD NStepSarsa TDLambda SarsaLambda QLambda",
    "learning.model_agents": "ModelBased DynaQ PrioritizedSweeping",
    "learning.schedules": "Linear Exponential Power",
    "learning.exploration": "Softmax UCB",
    "experiments.sweeping": "sweep variations",
    "experiments.comparison": "Sweep",
    "plots": "plot",
    "logs.reading": "read_log",
    "logs.log": "Log",
    "logs.fitting": "fit",
    "logs.recording": "record",
    "verbs": "predict evaluate",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = sorted(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'tabrl' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"tabrl.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
